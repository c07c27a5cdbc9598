//! Gives a run a file of its own in a folder that a whole suite writes to.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use crate::capture::Capture;
use crate::text;

/// The most characters of a test's name in a file's.
const LONGEST: usize = 100;

/// Makes the file. Until the run ends it holds a capture that says so, since a test that was killed
/// together with dripline must not be missing from the suite's verdict.
pub(super) fn take_place(folder: &Path, program: &str, test: Option<&str>) -> Result<PathBuf> {
    let name = text::file_name(program);
    let reason = format!("the run of {name} had not ended, or dripline was killed; run it again");
    let capture = Capture {
        incomplete_reasons: vec![reason],
        is_checkpoint: true,
        test: test.map(String::from),
        ..Capture::default()
    };
    let make = || {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(&format!("{}-", safe_name(test.unwrap_or(name))))
            .suffix(".drip")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        capture.write_to(&mut file)?;
        io::Result::Ok(file.keep()?.1)
    };
    make().map_err(|error| {
        let cause = if folder.is_file() { "it is no folder".into() } else { text::cause(&error) };
        anyhow!("cannot write in {}: {cause}", folder.display())
    })
}

/// One that is not hidden, looks like no option, and that every CI system can upload.
pub(crate) fn safe_name(name: &str) -> String {
    let words = name.split(|c: char| !(c.is_ascii_alphanumeric() || "._-".contains(c)));
    let joined = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
    match joined.trim_start_matches(['.', '-', '_']) {
        "" => "test".into(),
        name => name.chars().take(LONGEST).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_test_gets_a_plain_file_name() {
        let names = ["Cart.Add/0 <int>", "../../etc", "-rf", "заказ", "a::b\n"].map(safe_name);
        assert_eq!(names, ["Cart.Add_0_int", "etc", "rf", "test", "a_b"]);
        assert_eq!(safe_name(&"x".repeat(999)).len(), LONGEST);
    }
}
