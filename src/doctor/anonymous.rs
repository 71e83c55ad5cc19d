//! Takes out of a report whatever would say whose it is.

use regex_lite::Regex;
use serde_json::Value;

/// Patterns, each with what takes its place.
pub struct Names(Vec<(Regex, &'static str)>);

impl Names {
    pub fn of_this_machine() -> Self {
        let home = dirs::home_dir().unwrap_or_default();
        // On Windows, the temporary folder has a short form of the name.
        let folders = [(std::env::temp_dir(), "<temp>"), (home.clone(), "~")];
        let folders = folders.map(|(folder, stand_in)| (folder.display().to_string(), stand_in));
        let users = ["USER", "LOGNAME", "USERNAME"].into_iter().flat_map(std::env::var);
        let users = users.chain([crate::files::file_name(&home)]).map(|name| (name, "<user>"));
        let host = sysinfo::System::host_name().map(|name| (name, "<host>"));
        Self::of(folders.into_iter().chain(host).chain(users))
    }

    fn of(names: impl Iterator<Item = (String, &'static str)>) -> Self {
        let pattern = |(name, stand_in): (String, _)| {
            let name = name.trim_end_matches(['/', '\\']);
            // A user called Al has not named the word "all".
            let pattern = format!("(?i)(^|[^a-z]){}($|[^a-z])", regex_lite::escape(name));
            Some((Regex::new(&pattern).ok().filter(|_| !name.is_empty())?, stand_in))
        };
        Self(names.filter_map(pattern).collect())
    }

    pub fn remove_from(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                // Twice, since two in a row share the sign between them.
                for (pattern, stand_in) in self.0.iter().flat_map(|name| [name, name]) {
                    *text = pattern.replace_all(text, format!("${{1}}{stand_in}${{2}}")).into();
                }
            }
            Value::Array(values) => values.iter_mut().for_each(|value| self.remove_from(value)),
            Value::Object(values) => values.values_mut().for_each(|value| self.remove_from(value)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_name_goes_wherever_it_stands_alone() {
        let pairs = [("C:\\Users\\Al\\", "~"), ("al", "<user>"), ("", "<host>")];
        let names = Names::of(pairs.into_iter().map(|(name, stand_in)| (name.into(), stand_in)));
        let mut report = json!({"notes": ["all of c:\\users\\al\\env, and /data/al/al_env/bin"]});
        names.remove_from(&mut report);
        assert_eq!(report["notes"][0], "all of ~\\env, and /data/<user>/<user>_env/bin");
    }
}
