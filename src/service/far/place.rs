//! How a machine is named, and the command that reaches it.

use std::process::Command;
use std::str::FromStr;

use crate::error::{Error, Result, invalid};
use crate::{files, process};

const PROGRAM: [&str; 2] = ["kernelscope", "serve"];

/// Where a race runs: `local`, `ssh:HOST` or `exec:COMMAND`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Local,
    Ssh(String),
    Exec(String),
}

impl FromStr for Place {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(':') {
            None if text == "local" => Ok(Self::Local),
            // ssh would take a dash for an option, and some of those run commands here.
            Some(("ssh", host))
                if host.is_empty() || host.starts_with('-') || host.contains(char::is_whitespace) =>
            {
                Err(invalid!(
                    "`{host}` is no host; put options in ~/.ssh/config, or write 'exec:ssh -p 2222 HOST'"
                ))
            }
            Some(("ssh", host)) => Ok(Self::Ssh(host.into())),
            Some(("exec", line)) if line.trim().is_empty() => Err(invalid!("`exec:` needs a command")),
            Some(("exec", line)) if shlex::split(line).is_none() => {
                Err(invalid!("`{line}` has a quote that is not closed"))
            }
            Some(("exec", line)) => Ok(Self::Exec(line.into())),
            _ => Err(invalid!("`{text}` is no machine; write local, ssh:HOST or exec:COMMAND")),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Local => out.write_str("local"),
            Self::Ssh(host) => write!(out, "ssh:{host}"),
            Self::Exec(line) => write!(out, "exec:{line}"),
        }
    }
}

impl Place {
    /// Starts the server there. Ctrl-C does not reach it, so that it can still say what it has found.
    pub(super) fn command(&self) -> Command {
        let mut words = match self {
            Self::Local => Vec::new(),
            Self::Ssh(host) => vec!["ssh".into(), host.clone()],
            Self::Exec(line) => shlex::split(line).unwrap_or_default(),
        };
        words.extend(PROGRAM.map(Into::into));
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        match self {
            // It may have to ask for a password.
            Self::Ssh(_) => process::shield_but_keep_the_terminal(&mut command),
            _ => process::shield_from_interrupt(&mut command),
        };
        command
    }

    /// The hosts that the user's ssh settings name. None of them is contacted.
    #[cfg(feature = "window")]
    pub fn known_to_ssh() -> Vec<Self> {
        let settings = dirs::home_dir().and_then(|home| files::read_text(&home.join(".ssh/config")).ok());
        Self::named_in(&settings.unwrap_or_default())
    }

    #[cfg(feature = "window")]
    fn named_in(settings: &str) -> Vec<Self> {
        let lines =
            settings.lines().filter_map(|line| line.split('#').next()?.trim().split_once([' ', '\t', '=']));
        let hosts = lines
            .filter(|(key, _)| key.eq_ignore_ascii_case("host"))
            .flat_map(|(_, hosts)| hosts.split_whitespace());
        hosts
            .filter(|host| !host.contains(['*', '?', '!', '=']))
            .flat_map(|host| format!("ssh:{host}").parse())
            .collect()
    }
}

/// The same for two processes that would compete for their cores, even from different containers.
pub fn this_computer() -> String {
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    let status = read("/proc/self/status");
    let identity = match status.lines().find(|line| line.starts_with("Cpus_allowed_list")) {
        Some(cores) => read("/proc/sys/kernel/random/boot_id") + cores,
        None => sysinfo::System::host_name().unwrap_or_default(),
    };
    files::sha256(identity.as_bytes())
}

#[cfg(all(test, feature = "window"))]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_never_an_option_or_a_pattern() {
        for text in ["ssh:-oProxyCommand=x", "ssh:", "ssh:a b", "box", "exec:'a"] {
            assert!(text.parse::<Place>().is_err(), "{text}");
        }
        let named = Place::named_in("Host a b # c\n  HostName d\nhost *.e -f\nHost=g");
        assert_eq!(named, ["a", "b", "g"].map(|host| Place::Ssh(host.into())));
    }
}
