//! The one error type. Its message names the cause and, where there is one, the way out.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

/// Why something could not be done.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The request or a file is at fault.
    #[error("{0}")]
    Invalid(String),
    /// This machine lacks something that the work needs.
    #[error("{0}")]
    Unavailable(String),
    /// A kernel, a device or a helper program broke down.
    #[error("{0}")]
    Failed(String),
    /// A kernel does not take a job of this size, or with these values.
    #[error("{0}")]
    Declined(String),
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::Error::Invalid(format!($($message)*)) };
}
macro_rules! unavailable {
    ($($message:tt)*) => { $crate::error::Error::Unavailable(format!($($message)*)) };
}
macro_rules! failed {
    ($($message:tt)*) => { $crate::error::Error::Failed(format!($($message)*)) };
}
pub(crate) use {failed, invalid, unavailable};

impl Error {
    pub(crate) fn reading(path: &Path, cause: impl std::fmt::Display) -> Self {
        invalid!("cannot read {}: {cause}", path.display())
    }

    pub(crate) fn writing(path: &Path, cause: impl std::fmt::Display) -> Self {
        invalid!("cannot write {}: {cause}", path.display())
    }

    /// For what a build without one of the crate's features cannot do.
    #[cfg(not(all(feature = "window", feature = "camera", feature = "model")))]
    pub(crate) fn left_out(feature: &str) -> Self {
        unavailable!(
            "this build has no {feature}; build it with `--features {feature}`, or see `kernelscope --help`"
        )
    }

    /// The same kind of error, with its subject named.
    pub(crate) fn about(self, subject: &str) -> Self {
        match self {
            Self::Invalid(why) if why.contains(subject) => Self::Invalid(why),
            Self::Invalid(why) => invalid!("{subject}: {why}"),
            Self::Unavailable(why) => unavailable!("{subject} cannot run here: {why}"),
            Self::Failed(why) | Self::Declined(why) => failed!("{subject} failed: {why}"),
        }
    }

    /// The same kind of error, with the frame that it came on.
    pub(crate) fn on(self, frame: impl std::fmt::Display) -> Self {
        match self {
            Self::Invalid(why) => invalid!("on {frame}, {why}"),
            Self::Unavailable(why) => unavailable!("on {frame}, {why}"),
            Self::Failed(why) | Self::Declined(why) => failed!("on {frame}, {why}"),
        }
    }

    pub(crate) fn unknown<S: AsRef<str>>(kind: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let known: Vec<String> = known.into_iter().map(|name| name.as_ref().into()).collect();
        if known.is_empty() {
            return invalid!("there is no {kind} `{name}`, nor any other");
        }
        invalid!("there is no {kind} `{name}`; choose from {}", known.join(", "))
    }
}

/// Runs code that may panic on its input, such as a decoder, a driver or a kernel.
pub(crate) fn contain<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.downcast::<Error>() {
        Ok(raised) => Err(*raised),
        Err(payload) => Err(failed!("{what} broke down: {}", panic_text(&*payload))),
    })
}

/// Hands an error to the nearest [`contain`], from code that has no result to put it in.
pub(crate) fn raise(error: Error) -> ! {
    std::panic::resume_unwind(Box::new(error))
}

fn panic_text(payload: &(dyn Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no reason given")
}
