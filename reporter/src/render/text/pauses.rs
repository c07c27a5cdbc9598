//! The line that says that a process was paused.

use crate::capture::Pauses;
use crate::render::units::{duration, number};

pub(in crate::render) fn pauses(pauses: &Pauses) -> Option<String> {
    let times = match pauses.count {
        0 => return None,
        _ if pauses.is_throughout => {
            return Some("paused: from start to end, so nothing was tracked".into());
        }
        1 => "once".into(),
        count => format!("{} times", number(count)),
    };
    let length = duration(pauses.seconds());
    Some(format!("paused: {times}, for {length}; what it made then is not counted"))
}
