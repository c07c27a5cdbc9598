//! Which Python frames are the user's own, by their files.

use wire::Language;

use crate::analyse::{Frame, Label};
use crate::text::file_name;

/// Installed packages that run the user's code.
const RUNNERS: &str = "pytest _pytest pluggy xdist execnet coverage click typer gunicorn uvicorn \
    celery billiard django flask werkzeug starlette fastapi anyio tornado gevent IPython ipykernel";

/// The installed package that a file belongs to.
pub(super) fn package(file: &str) -> Option<&str> {
    let inside = |folder| file.rsplit_once(folder).map(|(_, rest)| rest);
    inside("/site-packages/").or_else(|| inside("/dist-packages/"))?.split('/').next()
}

fn is_standard(file: &str) -> bool {
    let mut folders = file.split('/').zip(file.split('/').skip(1));
    file.starts_with("<frozen ")
        || folders.any(|(lib, name)| lib.starts_with("lib") && name.starts_with("python3"))
}

pub(super) fn seems_own(frame: &Frame) -> bool {
    frame.file.is_none_or(|file| package(file).is_none() && !is_standard(file))
}

/// The script that an installer writes for a package's command.
fn is_launcher(frame: &Frame) -> bool {
    let is_command = |file: &str| {
        let name = file_name(file);
        !name.ends_with(".py") && file[..file.len() - name.len()].ends_with("bin/")
    };
    frame.label == Label::Function("<module>") && frame.file.is_some_and(is_command)
}

/// A program that is itself installed is the outermost package that runs no other.
pub(in crate::analyse) fn judge(frames: &mut [Frame]) {
    let is_python = |frame: &Frame| frame.language == Language::Python;
    let python = || frames.iter().rev().filter(|frame| is_python(frame));
    if python().any(|frame| seems_own(frame) && !is_launcher(frame)) {
        return;
    }
    let mut packages = python().filter_map(|frame| package(frame.file?));
    let Some(home) = packages.find(|package| !RUNNERS.split(' ').any(|it| it == *package)) else {
        return;
    };
    for frame in frames.iter_mut().filter(|frame| is_python(frame)) {
        frame.judged_own = Some(frame.file.and_then(package) == Some(home));
    }
}
