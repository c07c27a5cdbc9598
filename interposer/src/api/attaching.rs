//! `dripline_set_stack`. It only writes records, and the collector reads the text.

use wire::{Address, Code, Language, MAX_STACK_TEXT, Record};

use super::booth::fail;
use super::names::name;
use crate::arch::export_wide;
use crate::recorder::record;

export_wide!("dripline_set_stack", returns, |arguments| {
    let [resource, address, owner, text, ..] = arguments.first();
    // SAFETY: `dripline.h` asks for C strings or null.
    let (resource, owner, text) = unsafe { (name(resource), name(owner), stack_text(text)) };
    attach(resource.unwrap_or_default(), Address(address as u64), owner, text).0 as usize
});

/// At most one byte more than is allowed.
///
/// # Safety
/// `text` is 0, or a C string that outlives the result.
unsafe fn stack_text<'a>(text: usize) -> &'a [u8] {
    if text == 0 {
        return &[];
    }
    // SAFETY: `strnlen` stops at the string's end, and the slice is no longer.
    unsafe {
        let length = libc::strnlen(text as *const _, MAX_STACK_TEXT + 1);
        core::slice::from_raw_parts(text as *const u8, length)
    }
}

fn attach(resource: &[u8], address: Address, owner: Option<&[u8]>, text: &[u8]) -> Code {
    let Some(owner) = Language::ALL.into_iter().find(|it| Some(it.name().as_bytes()) == owner)
    else {
        return fail(Code::INVALID, c"a stack's owner is one of native, java and python");
    };
    if text.len() > MAX_STACK_TEXT {
        return fail(
            Code::INVALID,
            c"a stack's text is longer than DRIPLINE_MAX_STACK, 65536 bytes",
        );
    }
    if text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii().is_empty() {
        return fail(Code::INVALID, c"a stack's text needs at least one frame");
    }
    let is_written = core::cell::Cell::new(false);
    record(|recorder| {
        recorder.write(Record::StackText { text })?;
        recorder.write(Record::Attach { address, owner, resource })?;
        is_written.set(true);
        Some(())
    });
    match is_written.get() {
        true => Code::OK,
        false => fail(Code::ABSENT, c"this process is not tracked, or no longer"),
    }
}
