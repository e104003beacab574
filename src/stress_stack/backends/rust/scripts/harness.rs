//! The hunt's harness. hunt/scripts/engines.py sets HUNT_FINDINGS while it fuzzes.
#![no_main]

extern crate hunted as _;

use std::cell::RefCell;
use std::{env, fs, panic};

extern "Rust" {
    /// Whether the function refused the input.
    fn hunt_entry(data: &[u8]) -> bool;
}
extern "C" {
    fn _exit(status: i32) -> !;
}

thread_local! {
    static PLACE: RefCell<String> = RefCell::default();
    static FINDINGS: Option<String> = env::var("HUNT_FINDINGS").ok().map(|folder| {
        // libFuzzer's own hook would end the process.
        panic::set_hook(Box::new(|info| {
            let place = info.location().map(|at| at.to_string().replace('/', "-"));
            PLACE.with(|kept| kept.replace(place.unwrap_or_default()));
        }));
        folder
    });
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    FINDINGS.with(|findings| match findings {
        None if unsafe { hunt_entry(data) } => unsafe { _exit(86) },
        Some(folder) if panic::catch_unwind(|| unsafe { hunt_entry(data) }).is_err() => {
            let path = PLACE.with(|place| format!("{}/at-{}", folder, place.borrow()));
            if fs::metadata(&path).map_or(true, |kept| kept.len() > data.len() as u64) {
                let _ = fs::write(&path, data);
            }
        }
        _ => {}
    })
});
