//! A fault is looked up, and the host's handlers, status and core dump are as they are alone.

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::runtimes::{Jdk, Python};
use crate::sites::{findings, marks, observe};
use crate::support::{Run, Scratch, built, can_run, line, text};

const SOURCE: &str = "crashes.c";

#[test]
fn a_fault_has_the_block_that_it_is_in_whatever_handler_ends_the_process() {
    let scratch = built(SOURCE);
    let (freed, nothing) = (Some(["touched", "made", "freed"]), Some(["touched", "", ""]));
    for (how, handler, expected, words) in [
        ("freed", "", freed, "17 bytes into a 4 MiB heap block, freed "),
        ("freed", "exit", freed, "SIGSEGV at 0x"),
        ("freed", "abort", freed, "SIGSEGV at 0x"),
        ("freed", "raise", freed, "SIGSEGV at 0x"),
        ("bus", "", Some(["touched", "mapped", ""]), "4,100 bytes into an 8,192-byte mapping"),
        ("null", "", nothing, "SIGSEGV at 0x8, through a null pointer"),
        ("crowd", "", nothing, "through a null pointer"),
        ("wild", "", nothing, "at an address that cannot be one"),
        ("freed", "recover", None, "exited with status 5"),
        ("sent", "", None, "killed by SIGSEGV"),
        ("abort", "", None, "killed by SIGABRT"),
    ] {
        let alone = scratch.command(&["./test", how, handler]).finish();
        let status = alone.status.code().unwrap_or_else(|| -alone.status.signal().unwrap());
        let (printed, said, report) =
            observe(&scratch, &["run", "--", "./test", how, handler], status);
        let expected = Vec::from_iter(expected.map(|it| ("crash", marks(SOURCE, it))));
        assert_eq!(
            (printed, findings(&report, SOURCE)),
            (text(&alone.stdout), expected),
            "{how} {handler}"
        );
        assert!(said.contains(words), "{said}");
    }
    let (_, _, report) =
        observe(&scratch, &["run", "--no-crash-handler", "--", "./test", "freed"], -libc::SIGSEGV);
    assert_eq!(findings(&report, SOURCE), []);
}

#[test]
fn a_debugger_sees_the_process_end_at_the_fault_itself() {
    if !can_run("ptrace", "gdb -batch -ex run true | grep -q 'exited normally'") {
        return;
    }
    let scratch = built(SOURCE);
    // The second stop is the one that a core dump shows.
    let gdb = "gdb -batch -ex \"set exec-wrapper env $BARE\" -ex run -ex continue -ex 'bt 1' \
        -ex 'p $_siginfo._sifields._sigfault.si_addr' -ex continue --args ./test null";
    let printed = text(&scratch.bare(gdb).succeed().stdout);
    assert_eq!(printed.matches("Program received signal SIGSEGV").count(), 2, "{printed}");
    let frame = printed.lines().find(|line| line.starts_with("#0")).unwrap();
    assert!(frame.ends_with(&format!("crashes.c:{}", line(SOURCE, "touched"))), "{printed}");
    assert!(
        printed.contains("(void *) 0x8") && printed.contains("terminated with signal SIGSEGV"),
        "{printed}"
    );
}

#[test]
fn a_jvm_keeps_its_own_faults_and_its_crash_is_looked_up() {
    let (scratch, jdk) = (Scratch::new(), Jdk::usual());
    jdk.compile(&scratch, "Crash.java", &["-nowarn"]);
    let java = ["run", "--no-scan", "--", &jdk.tool("java"), "-Xmx64m", "-Xcheck:jni", "Crash"];
    let (printed, _, report) = observe(&scratch, &java, 0);
    assert_eq!((&*printed, findings(&report, "Crash.java")), ("4\n", vec![]));

    let (printed, _, report) = observe(&scratch, &[&java[..], &["crash"]].concat(), -libc::SIGABRT);
    assert!(printed.contains("A fatal error has been detected"), "{printed}");
    assert_eq!(
        findings(&report, "Crash.java"),
        [("crash", marks("Crash.java", ["touched", "made", "freed"]))]
    );
    assert_eq!(report["processes"][0]["findings"][0]["subject"]["offset"], 17);
}

#[test]
fn pythons_fault_handler_still_prints_its_traceback() {
    let program = "import ctypes, mmap\n\
        pages = mmap.mmap(-1, 8192)\n\
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages))\n\
        pages.close()\n\
        ctypes.string_at(address + 17, 4)";
    let python = &Python::all()[0].command;
    let run = ["run", "--", python, "-X", "faulthandler", "-c", program];
    let (_, said, report) = observe(&Scratch::new(), &run, -libc::SIGSEGV);
    assert!(said.starts_with("Fatal Python error: Segmentation fault"), "{said}");
    assert_eq!(findings(&report, "<string>"), [("crash", [5, 2, 4])]);
    assert_eq!(report["processes"][0]["findings"][0]["resource"], json!("mapping"));
}
