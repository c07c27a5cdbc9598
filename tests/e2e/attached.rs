//! `dripline_set_stack`, and its frames in every format.

use std::fs;

use crate::check::assert_statuses;
use crate::formats::{cases, markdown, sarif};
use crate::json::{Report, Site};
use crate::support::{Run, Scratch, built, text};

/// Those outside the program's own, as `language function file:line`.
fn attached(site: &Site) -> Vec<String> {
    let frames = site.frames.iter().filter(|frame| frame.module.is_none());
    Vec::from_iter(frames.map(|frame| {
        let (file, line) = (frame.file.as_deref().unwrap_or(""), frame.line.unwrap_or(0));
        format!("{} {} {file}:{line}", frame.language, frame.function)
    }))
}

fn lose(scratch: &Scratch, owner: &str, stack: &str) -> Report {
    fs::write(scratch.path("stack"), stack).unwrap();
    scratch.track(&["--wipe", "-o", "lost.drip", "./test", owner, "stack"])
}

#[test]
fn any_live_resource_takes_a_stack_and_its_owner_and_keeps_its_op() {
    let scratch = built("attached.c");
    scratch.bare("env $BARE ./test bare").succeed();
    for report in [scratch.track(&["./test"]), scratch.read("spool")] {
        let process = report.process();
        let expected = [
            (1001, "java", &["java a.Cart.add a/Cart.java:12"][..]),
            (1002, "python", &["python load shop.py:4", "python <module> shop.py:9"]),
            (8192, "python", &["python view shop.py:6"]),
            (5, "native", &["native query db.lua:7"]),
        ];
        for (bytes, owner, frames) in expected {
            let site = process.site_of_size(bytes);
            assert_eq!(
                (site.owner.as_str(), attached(site).join(", ")),
                (owner, frames.join(", "))
            );
        }
        process.assert_left(1, 1001, "attached.c", "make");
        assert_eq!(process.site_of_size(1001).op.as_deref(), Some("load"));
        let longest = attached(process.site_of_size(1003));
        assert_eq!(longest[..256], ["native f :0"; 256]);
        assert_eq!(longest[256..], ["native [truncated] :0"]);
    }
    fs::write(scratch.path("stack"), "f").unwrap();
    scratch.command(&["./test", "java", "stack"]).fail(1, &["-1", "not loaded"]);
}

#[test]
fn pythons_own_tracebacks_read_alike_however_their_lines_end() {
    let scratch = built("attached.c");
    let script = "import faulthandler, traceback\ndef load():\n    \
        traceback.print_stack(); print('=', file=err, flush=True); faulthandler.dump_traceback()\n\
        from sys import stderr as err\nload()\n";
    fs::write(scratch.path("shop.py"), script).unwrap();
    let printed = text(&scratch.command(&["python3", "-S", "shop.py"]).succeed().stderr);
    let (stack, dump) = printed.split_once("\n=\n").unwrap();
    let saved = format!("\u{feff}\r\n{}", stack.replace('\n', " \r\n\r\n"));
    for stack in [stack, dump, &saved] {
        let report = lose(&scratch, "python", stack);
        let frames = attached(report.process().site_of_size(777));
        let frames = frames.join(", ").replace(scratch.path("").to_str().unwrap(), "");
        assert_eq!(frames, "python load shop.py:3, python <module> shop.py:5", "{stack}");
    }
}

#[test]
fn hostile_names_stay_text_in_every_format_and_in_rules_and_baselines() {
    const NAME: &str = "``<b>|&amp;]]>@all [a](b){0} # ^$\x1b[2J\u{ffff}`";
    const SHOWN: &str = r"``<b>|&amp;]]>@all [a](b){0} # ^$\u{1b}[2J";
    let scratch = Scratch::new();
    // Without lines, the program's native frames are not the ones that stand for the leak.
    scratch.build("attached.c", "test", &["-g0"]);
    let report = lose(&scratch, "python", &format!("{NAME} (a b#%<i>.py:7)"));
    assert_eq!(
        attached(report.process().site_of_size(777)),
        [format!("python {NAME} a b#%<i>.py:7")]
    );

    let render = |format| {
        let arguments = ["report", "lost.drip", "--format", format];
        text(&scratch.dripline(&arguments).succeed().stdout)
    };
    let place = "a b#%<i>.py:7";
    for shown in
        [render("text"), markdown(&render("markdown")).0, cases(&render("junit")).remove(0).message]
    {
        assert!(
            shown.contains(SHOWN) && shown.contains(place) && !shown.contains('\x1b'),
            "{shown}"
        );
    }
    let location = &sarif(&render("sarif"))["results"][0]["locations"][0];
    assert_eq!(location["logicalLocations"][0]["fullyQualifiedName"], NAME);
    assert_eq!(location["physicalLocation"]["artifactLocation"]["uri"], "a%20b%23%25%3Ci%3E.py");
    assert_eq!(location["physicalLocation"]["region"]["startLine"], 7);

    assert_statuses(
        &scratch,
        &[
            ("$0 check lost.drip", 23),
            ("$0 suppress lost.drip -o a && $0 check --suppressions a lost.drip", 0),
            ("$0 suppress lost.drip --syntax lsan -o b && $0 check --suppressions b lost.drip", 0),
            ("$0 check --write-baseline c lost.drip && $0 check --baseline c lost.drip", 0),
        ],
    );
    let other = lose(&scratch, "python", "other (b.py:7)");
    assert_ne!(other.process().site_of_size(777).id, report.process().site_of_size(777).id);
    let others = ["--suppressions a", "--suppressions b", "--baseline c"];
    for option in others {
        assert_statuses(&scratch, &[(&format!("$0 check {option} lost.drip"), 23)]);
    }
}
