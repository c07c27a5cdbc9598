//! `dripline attach` to a process that was started without dripline.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::json::Report;
use crate::runtimes::Jdk;
use crate::service::Service;
use crate::support::{
    AS_NOBODY, CONTAINER, Run, Scratch, built, can_run, finish, has_containers, is_root, line,
    needed, program, read_line, text, until,
};

#[track_caller]
fn attach(scratch: &Scratch, pid: &str, options: &[&str]) -> Child {
    let usual = ["attach", pid, "-o", "attached.drip"];
    attached(&mut scratch.dripline(&[&usual, options].concat()))
}

#[track_caller]
fn attached(command: &mut Command) -> Child {
    let mut child = command.start();
    let told = read_line(&mut child.stderr);
    assert!(told.contains("attached to"), "{told}");
    child
}

#[track_caller]
fn leave(scratch: &Scratch, child: Child) -> (Report, String) {
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let output = finish(child);
    assert!(output.status.success(), "{}\n{}", output.status, text(&output.stderr));
    (scratch.read("attached.drip"), text(&output.stderr))
}

/// Whether a program that has not asked for it can be traced.
fn may_trace() -> bool {
    can_run("ptrace", "! grep -qs '[1-3]' /proc/sys/kernel/yama/ptrace_scope || [ $(id -u) = 0 ]")
}

#[test]
fn it_sees_the_new_blocks_of_full_relro_and_a_later_library_and_puts_the_calls_back() {
    let (scratch, relro) = (Scratch::new(), ["-Wl,-z,relro,-z,now"]);
    scratch.build("service.c", "test", &relro);
    scratch.build_library("service_library.c", "libservice.so", &relro);
    let mut service = Service::start(&mut scratch.command(&["./test"]));
    service.order("keep 10 100");
    for round in 1..=2 {
        let child = attach(&scratch, &service.pid, &[]);
        assert_ne!(service.ask("where"), "libc.so.6");
        scratch.dripline(&["attach", &service.pid]).fail(2, &["already"]);
        service.order("release 3");
        service.order(&format!("keep {round} 3003"));
        service.order("plugin 4 4004");
        let (report, page) = leave(&scratch, child);
        assert_eq!(service.ask("where"), "libc.so.6");
        report.process().assert_left(round, 3003, "service.c", "keep");
        report.process().assert_left(4, 4004, "service_library.c", "take");
        assert!(page.contains("lost: not known"), "{page}");
    }
    let gate = scratch.dripline(&["check", "attached.drip"]).finish();
    assert_eq!(gate.status.code(), Some(24), "{}", text(&gate.stderr));
    service.end();
}

#[test]
fn a_killed_attach_leaves_busy_threads_running_and_the_next_one_works() {
    let scratch = built("service.c");
    let mut service = Service::start(&mut scratch.command(&["./test"]));
    (0..3).for_each(|_| service.order("churn"));
    let mut killed = attach(&scratch, &service.pid, &[]);
    killed.kill().unwrap();
    killed.wait().unwrap();
    // More than any ring holds.
    service.order("pass 2000000 10");
    let child = attach(&scratch, &service.pid, &[]);
    service.order("keep 2 30003");
    leave(&scratch, child).0.process().assert_left(2, 30003, "service.c", "keep");
    assert_eq!(service.ask("where"), "libc.so.6");
    service.end();
}

#[test]
fn a_process_with_another_allocator_keeps_it() {
    let scratch = built("service.c");
    for name in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"] {
        let library = needed(&format!("usr/lib/x86_64-linux-gnu/{name}"));
        let mut service = Service::start(scratch.command(&["./test"]).env("LD_PRELOAD", library));
        service.order("keep 10 100");
        let child = attach(&scratch, &service.pid, &[]);
        service.order("release 10");
        service.order("keep 2 3003");
        leave(&scratch, child).0.process().assert_left(2, 3003, "service.c", "keep");
        service.order("release 2");
        assert_eq!(service.ask("where"), name);
        service.end();
    }
}

#[test]
fn root_and_the_owner_take_turns_with_another_users_process() {
    if !is_root() {
        return;
    }
    let scratch = built("service.c");
    fs::set_permissions(scratch.path("."), fs::Permissions::from_mode(0o777)).unwrap();
    let mut service = Service::start(&mut scratch.shell(&format!("exec {AS_NOBODY} ./test")));
    for (user, blocks) in [("", 2), (AS_NOBODY, 3), ("", 4)] {
        // The build folder may be closed to that user.
        let line = format!("exec {user} /dev/fd/3 attach {} -o attached.drip 3<$0", service.pid);
        let child = attached(&mut scratch.shell(&line));
        service.order(&format!("keep {blocks} 3003"));
        scratch.read(&service.pid).processes[0].assert_left(blocks, 3003, "service.c", "keep");
        leave(&scratch, child).0.process().assert_left(blocks, 3003, "service.c", "keep");
        fs::remove_file(scratch.path("attached.drip")).unwrap();
    }
    service.end();
}

#[test]
fn it_reaches_into_a_container_with_its_own_files() {
    if !is_root() || !has_containers() {
        return;
    }
    let scratch = built("service.c");
    let inside = "exec 3<test; mount -t tmpfs none /tmp; mount -t tmpfs none /dev/shm; \
        cat <&3 >/tmp/inside; chmod 755 /tmp/inside; cd /; exec /tmp/inside";
    let line = format!("exec {CONTAINER} --mount sh -c '{inside}'");
    let mut service = Service::start(&mut scratch.shell(&line));
    assert_eq!(service.pid, "1");
    let outer = service.child().id();
    let pid = fs::read_to_string(format!("/proc/{outer}/task/{outer}/children")).unwrap();
    let child = attach(&scratch, pid.trim(), &[]);
    service.order("keep 2 3003");
    scratch.read(pid.trim()).processes[0].assert_left(2, 3003, "service.c", "keep");
    leave(&scratch, child).0.process().assert_left(2, 3003, "service.c", "keep");
    service.end();
}

#[test]
fn a_jvm_is_attached_with_java_frames() {
    let (scratch, all) = (Scratch::new(), Jdk::all());
    all[0].compile(&scratch, "Service.java", &["-g"]);
    for jdk in all {
        let java = [&jdk.tool("java"), "-XX:+UseSerialGC", "-cp", ".", "Service"];
        let mut service = Service::start(&mut scratch.command(&java));
        service.order("keep");
        for way in [&[][..], if may_trace() { &["--ptrace"] } else { &[] }] {
            let child = attach(&scratch, &service.pid, &[&["--no-runtime-sites"], way].concat());
            service.order("keep");
            let (report, page) = leave(&scratch, child);
            let sites = report.process().sites_under("Service.keep");
            assert!(sites.iter().map(|it| it.bytes).sum::<u64>() / (256 << 10) == 1, "{page}");
            let frame = sites[0].frames.iter().find(|it| it.function == "Service.keep").unwrap();
            assert_eq!(frame.line, Some(line("Service.java", "keep")));
        }
        service.end();
    }
}

#[test]
fn python_is_attached_with_python_frames() {
    if !may_trace() {
        return;
    }
    let scratch = Scratch::new();
    let mut service = Service::start(&mut scratch.command(&["python3", &program("service.py")]));
    for _ in 0..2 {
        let child = attach(&scratch, &service.pid, &[]);
        service.order("keep");
        let (report, page) = leave(&scratch, child);
        let frames = &report.process().site_of_size(77777).frames;
        let frame = frames.iter().find(|frame| frame.language == "python");
        frame.unwrap_or_else(|| panic!("{page}")).assert_at("service.py", "keep");
    }
    service.end();
}

#[test]
fn what_cannot_be_attached_is_told_why_and_runs_on() {
    let scratch = built("service.c");
    let mut stopped = Service::start(&mut scratch.command(&["./test"]));
    let pid = Pid::from_child(stopped.child());
    kill_process(pid, Signal::STOP).unwrap();
    let status = format!("/proc/{}/status", stopped.pid);
    until(|| fs::read_to_string(&status).unwrap().contains("(stopped)"));
    scratch.dripline(&["attach", &stopped.pid]).fail(2, &["stopped"]);
    kill_process(pid, Signal::CONT).unwrap();
    stopped.order("keep 1 1");
    stopped.end();

    let debugged = Service::start(&mut scratch.command(&["./test"]));
    let mut gdb = scratch.command(&["gdb", "-nx", "-q", "--readnever", "-p", &debugged.pid]);
    let gdb = gdb.stdin(Stdio::piped()).start();
    let (status, tracer) = (format!("/proc/{}/status", debugged.pid), gdb.id());
    until(|| fs::read_to_string(&status).unwrap().contains(&format!("TracerPid:\t{tracer}\n")));
    scratch.dripline(&["attach", &debugged.pid]).fail(2, &[&format!("{tracer} traces it")]);
    finish(gdb);
    debugged.end();

    let tracked = Service::start(&mut scratch.run(&["./test"]));
    scratch.dripline(&["attach", &tracked.pid]).fail(2, &["already"]);
    tracked.end();
}
