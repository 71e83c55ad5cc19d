//! One version of a shader, with its options.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::kernel::Loaded;
use super::smoke_test::{SmokeTest, SmokeTester};
use super::{EXTENSION, Shader, ShaderOptions, device};
use crate::data::Task;
use crate::error::{Error, Result, invalid};
use crate::runtime::{Code, Declared, Host, LoadRequest, LoadedKernel, hash_of};

#[derive(Clone)]
pub struct ShaderCode {
    shader: Arc<Shader>,
    text: Cow<'static, str>,
    common: &'static str,
    options: ShaderOptions,
    /// A hang is not risked twice on the same code. Reading the file again gives it a new chance.
    smoke_tested: OnceLock<Result<()>>,
}

impl ShaderCode {
    pub fn new(shader: Shader, text: Cow<'static, str>, common: &'static str) -> Self {
        Self {
            shader: Arc::new(shader),
            text,
            common,
            options: ShaderOptions::default(),
            smoke_tested: OnceLock::new(),
        }
    }
}

impl Code for ShaderCode {
    fn declared(&self) -> Declared {
        let header = &self.shader.header;
        Declared {
            summary: header.summary.clone(),
            fidelity: header.fidelity,
            bound: header.bound.clone().unwrap_or_default(),
            threaded: false,
            source: self.text.clone(),
            included: if header.uses_common { self.common } else { "" },
            fork_extension: Some(EXTENSION),
            hash: hash_of(self.text.as_bytes()),
            tunables: header.tunables.clone(),
        }
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        let mut code = Self { smoke_tested: OnceLock::new(), ..self.clone() };
        match (option, option.split_once('=')) {
            ("unchecked", _) if self.shader.built_in => code.options.unchecked = true,
            ("unchecked", _) => return Err(invalid!("only built-in shaders can run without wgpu's checks")),
            (_, Some((name, value))) => {
                self.shader.require_override(name)?;
                let number = value.parse().ok().filter(|number: &f64| number.is_finite());
                code.options
                    .overrides
                    .insert(name.into(), number.ok_or_else(|| invalid!("`{value}` is no number"))?);
            }
            _ => return Err(Error::unknown("shader option", option, ["unchecked", "OVERRIDE=VALUE"])),
        }
        Ok(Arc::new(code))
    }

    fn is_supported(&self, host: &mut Host, task: &Task) -> Result<()> {
        device(host)?.supports(&self.shader, task)
    }

    fn load(&self, host: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        let gpu = device(host)?;
        if let Some(task) = request.smoke_task {
            let test = SmokeTest {
                gpu: host.hardware.gpu.clone(),
                path: self.shader.path.clone(),
                text: self.text.to_string(),
                common: self.common.into(),
                overrides: self.options.overrides.clone(),
                task: task.into(),
            };
            self.smoke_tested.get_or_init(|| host.kept::<SmokeTester>().require(&test)).clone()?;
        }
        let unchecked = self.shader.built_in && (host.hardware.unchecked || self.options.unchecked);
        let options = ShaderOptions { unchecked, ..self.options.clone() };
        Ok(Box::new(Loaded::new(gpu, Arc::clone(&self.shader), &options)?))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::data::{Job, Params, Size};
    use crate::runtime::{Hardware, worker};

    /// "Try again" reads the file anew.
    #[test]
    fn a_failed_smoke_test_is_run_again_only_for_a_new_reading_of_the_file() {
        let mut host = Host::new(&Hardware::default());
        if let Err(why) = device(&mut host) {
            return assert!(std::env::var_os("KERNELSCOPE_REQUIRE_GPU").is_none(), "{why}");
        }
        let folder = tempfile::tempdir().unwrap();
        let dying_worker = folder.path().join("worker");
        std::fs::write(&dying_worker, "#!/bin/sh\nprintf . >>\"$0.starts\"").unwrap();
        std::fs::set_permissions(&dying_worker, PermissionsExt::from_mode(0o755)).unwrap();
        worker::set_program(dying_worker);

        let text = "@compute @workgroup_size(1) fn main() {}";
        let [first, second] =
            [(); 2].map(|()| ShaderCode::new(Shader::parse("a.wgsl", text, "").unwrap(), text.into(), ""));
        let task = Task {
            job: Job::new(Size::SMALL, &Params::default()),
            outputs: Vec::new(),
            constants: Default::default(),
        };
        let starts = [&first, &first, &second].map(|code| {
            assert!(code.load(&mut host, &LoadRequest { threads: 1, smoke_task: Some(&task) }).is_err());
            std::fs::read(folder.path().join("worker.starts")).unwrap().len()
        });
        assert_eq!(starts, [1, 1, 2]);
    }
}
