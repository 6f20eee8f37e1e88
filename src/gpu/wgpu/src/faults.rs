//! Turning wgpu's errors and panics into values.

use crate::interface::{Failure, FailureOut, Fault, to_c_string};
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Once, OnceLock};

pub type Problem = (Fault, String);

thread_local! {
    // wgpu reports an error on the thread whose call caused it, before that call returns.
    static FIRST_ERROR: RefCell<Option<Problem>> = const { RefCell::new(None) };
}

/// The hook is that of this library's own copy of Rust's standard library, so a program's is left alone.
pub fn silence_panics() {
    static SILENCED: Once = Once::new();
    SILENCED.call_once(|| panic::set_hook(Box::new(|_| {})));
}

pub fn note_error(error: wgpu::Error) {
    let kind = if matches!(error, wgpu::Error::OutOfMemory { .. }) { Fault::NoMemory } else { Fault::Refused };
    FIRST_ERROR.with_borrow_mut(|first| {
        first.get_or_insert((kind, error.to_string()));
    });
}

pub fn none_so_far() -> bool {
    FIRST_ERROR.with_borrow(Option::is_none)
}

pub fn reword_error(words: String) {
    FIRST_ERROR.set(Some((Fault::Refused, words)));
}

/// For calls that have nobody to report to.
pub fn contain<T>(call: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(call)).ok()
}

/// None, with the failure, if the call fails or panics, wgpu reports an error meanwhile, or the device is lost.
pub fn attempt<T>(loss: &OnceLock<String>, failure: FailureOut, call: impl FnOnce() -> Result<T, String>) -> Option<T> {
    FIRST_ERROR.set(None);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| {
        let words = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(format!("wgpu failed: {}", words.unwrap_or("it gave no reason")))
    });
    let problem = match (FIRST_ERROR.take(), loss.get()) {
        (Some(problem @ (Fault::NoMemory, _)), _) | (Some(problem), None) => Some(problem),
        (_, Some(reason)) => Some((Fault::Lost, reason.clone())),
        (None, None) => outcome.as_ref().err().map(|words| (Fault::Refused, words.clone())),
    };
    let Some((kind, words)) = problem else { return outcome.ok() };
    failure.write(Failure { kind, message: to_c_string(&words) });
    contain(|| drop(outcome));
    None
}
