//! The code that makes a plain C or C++ function a kernel. It follows the user's file, and makes the manifest's call.

use crate::data::DType;
use crate::runtime::launch::{Call, Named, quoted};

/// Without these, C would only warn of a call that does not fit its function.
const STRICTNESS: &str = "#ifndef __cplusplus
#pragma GCC diagnostic error \"-Wimplicit-function-declaration\"
#pragma GCC diagnostic error \"-Wincompatible-pointer-types\"
#pragma GCC diagnostic error \"-Wint-conversion\"
#endif";

fn element(dtype: DType) -> &'static str {
    match dtype {
        DType::U8 => "uint8_t",
        DType::U16 | DType::F16 => "uint16_t",
        DType::U32 => "uint32_t",
        DType::I32 => "int32_t",
        DType::F32 => "float",
    }
}

/// The names are looked up in the set-up, which is not timed.
pub fn around(Call { text, names, place, .. }: &Call) -> String {
    let [mut kept, mut looked_up, mut in_scope] = [const { String::new() }; 3];
    for (name, named) in names {
        let (kind, value) = match named {
            Named::Input(dtype) => {
                (format!("const {} *", element(*dtype)), format!("ks_input(job, \"{name}\")->data"))
            }
            Named::Output(dtype) => {
                (format!("{} *", element(*dtype)), format!("ks_output(job, \"{name}\")->data"))
            }
            Named::StrideOf(array) => ("int".into(), format!("ks_output(job, \"{array}\")->row_stride")),
            Named::Threads => ("int".into(), "job->threads".into()),
            Named::Whole => ("int".into(), format!("ks_number(job, \"{name}\")")),
            Named::Real => ("double".into(), format!("ks_number(job, \"{name}\")")),
        };
        if let Named::Input(_) = named {
            looked_up += &format!("if (!ks_input(job, \"{name}\")) return 1; ");
        }
        kept += &format!("static {kind} kernelscope_given_{name}; ");
        looked_up += &format!("kernelscope_given_{name} = ({kind}){value}; ");
        in_scope += &format!("{kind} {name} = kernelscope_given_{name}; ");
    }
    let place = quoted(place);
    format!(
        "#include \"kernelscope.h\"
{STRICTNESS}
{kept}
uint32_t kernelscope_abi_version(void) {{ return KERNELSCOPE_ABI_VERSION; }}
int32_t kernelscope_setup(ks_job *job) {{ {looked_up}return 0; }}
int32_t kernelscope_run(ks_job *kernelscope_job) {{ {in_scope}(void)(
#line 1 {place}
{text}
); return 0; }}
"
    )
}
