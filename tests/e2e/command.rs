//! `dripline run` leaves the command its input, output and signals, and refuses bad requests early.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Run, Scratch, finish, text};

/// A folder with a copy of the command, which must unpack its library: `make` puts one beside the original.
fn lone_command() -> (Scratch, String) {
    let folder = Scratch::new();
    folder.shell("mkdir bin; cp \"$0\" bin").succeed();
    let command = folder.path("bin/dripline").to_str().unwrap().into();
    (folder, command)
}

#[test]
fn input_output_and_status_are_the_commands() {
    let output =
        Scratch::new().shell("echo in | $0 run -- sh -c 'cat; echo error >&2; exit 7'").finish();
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(7), "in\n".into()));
    assert!(text(&output.stderr).starts_with("error\ndripline: "));
}

#[test]
fn the_command_inherits_what_it_would_alone() {
    let scratch = Scratch::new();
    let probe = "sh -c 'grep -E \"^Sig(Blk|Ign)\" /proc/self/status; ls /proc/$$/fd; ulimit -n'";
    for setup in ["true", "trap '' PIPE HUP; ulimit -Sn 200; exec <&-"] {
        let run = |prefix| {
            let seen = text(&scratch.shell(&format!("{setup}; {prefix} {probe}")).succeed().stdout);
            // `posix_spawn` has signal 33 ignored. It is glibc's own, and dripline handles it.
            seen.replace("SigIgn:\t00000001", "SigIgn:\t00000000")
        };
        assert_eq!(run("$0 run --"), run(""));
    }
}

#[test]
fn a_signal_to_dripline_reaches_the_command_and_leaves_a_report() {
    let scratch = Scratch::new();
    for signal in [Signal::TERM, Signal::INT, Signal::USR1] {
        let mut child = scratch
            .run(&["perl", "-e", "$SIG{INT} = 'DEFAULT'; $| = 1; print qq(ready\\n); sleep 100"])
            .start();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(finish(child).status.signal(), Some(signal.as_raw()));
        assert_eq!(scratch.report().process().end["signal"], signal.as_raw());
    }
}

#[test]
fn a_command_that_cannot_run_gets_one_line_and_the_shells_status() {
    let scratch = Scratch::new();
    scratch.shell("echo kept >old.drip; touch plain; mkdir folder; echo '#!/no/such' >my-script; chmod +x my-script").succeed();
    let cases = [
        ("./absent", 127, "No such file"),
        ("no-such-command", 127, "not found in PATH"),
        ("my-script", 127, "did you mean ./my-script"),
        ("./plain", 126, "Permission denied"),
        ("./folder", 126, "it is a folder"),
        ("./my-script", 126, "interpreter"),
    ];
    for (command, status, cause) in cases {
        scratch.dripline(&["run", "-o", "old.drip", "--", command]).fail(status, &[command, cause]);
    }
    assert_eq!(fs::read_to_string(scratch.path("old.drip")).unwrap(), "kept\n");
}

#[test]
fn an_unwritable_output_stops_the_run_before_it_starts() {
    let scratch = Scratch::new();
    fs::write(scratch.path("file"), "").unwrap();
    let cases = [
        ("absent/x", "No such file"),
        (".", "Is a directory"),
        ("file/x", "Not a directory"),
        ("new/", "No such file"),
        ("/proc/x", ""),
    ];
    for (path, cause) in cases {
        for option in [["-o", path], ["--report", &format!("json={path}")]] {
            scratch
                .dripline(&["run"])
                .args(option)
                .args(["echo", "ran"])
                .fail(125, &[&format!("cannot write {path}: {cause}")]);
        }
    }
    scratch
        .dripline(&["run", "-o", "x", "--report", "text=./x", "echo", "ran"])
        .fail(2, &["named twice"]);
}

#[test]
fn a_capture_that_cannot_be_finished_leaves_the_old_one_and_still_gives_the_report() {
    let (scratch, (_folder, dripline)) = (Scratch::new(), lone_command());
    // The library is unpacked first. Then the limit lets the session's page through, but no capture.
    let line = "$0 lib; echo kept >old.drip; trap '' XFSZ; ulimit -Sf 9; $0 run -o old.drip -- sh -c 'ulimit -Sf unlimited; perl -MPOSIX -e 1'";
    let output = scratch.command(&["sh", "-c", line, &dripline]).finish();
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(125), "{message}");
    assert!(
        message.contains("still allocated")
            && message.ends_with("cannot write old.drip: File too large\n"),
        "{message}"
    );
    assert_eq!(
        text(&scratch.shell("cat old.drip; ls -A").succeed().stdout),
        "kept\ncache\nold.drip\n"
    );
}

#[test]
fn wrong_usage_is_status_2() {
    let scratch = Scratch::new();
    let cases: [&[&str]; 6] = [
        &[],
        &["run"],
        &["run", "--top", "many", "true"],
        &["run", "--report", "yaml=x", "true"],
        &["run", "--no-such-flag", "true"],
        &["report"],
    ];
    for arguments in cases {
        assert_eq!(scratch.dripline(arguments).finish().status.code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn the_session_is_private_and_gone_afterwards() {
    let line = "echo $DRIPLINE_OUTPUT; stat -c %a $DRIPLINE_OUTPUT $DRIPLINE_OUTPUT/session $LD_PRELOAD ${LD_PRELOAD%/*}";
    let (scratch, dripline) = lone_command();
    let output = text(&scratch.command(&[&dripline, "run", "sh", "-c", line]).succeed().stdout);
    let (folder, modes) = output.split_once('\n').unwrap();
    assert_eq!(modes, "700\n600\n600\n700\n");
    assert!(!fs::exists(folder).unwrap());
}

#[test]
fn dripline_can_run_under_dripline() {
    let scratch = crate::support::built("family.c");
    scratch.shell("$0 run -o outer.drip -- $0 run --report json=report.json ./test").succeed();
    assert_eq!(scratch.report().process().heap().live_bytes, 1187);
}
