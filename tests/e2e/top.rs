//! `dripline top`, in a pseudo-terminal and without one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::service::Service;
use crate::support::{built, text, text_of};

/// What a terminal shows after `written`, in which each line is put at its row.
fn screen(written: &str) -> String {
    let (mut rows, mut row) = (BTreeMap::<u32, String>::new(), 0);
    for part in written.split("\x1b[").skip(1) {
        let Some(end) = part.find(|letter: char| letter.is_ascii_alphabetic()) else { continue };
        match &part[end..=end] {
            "H" => row = part.split(';').next().unwrap().parse().unwrap(),
            "K" => drop(rows.remove(&row)),
            _ => {}
        }
        *rows.entry(row).or_default() += &part[end + 1..];
    }
    Vec::from_iter(rows.into_values()).join("\n")
}

#[test]
fn in_a_terminal_it_shows_sites_and_stacks_obeys_its_keys_and_cleans_up() {
    let scratch = built("service.c");
    let mut service = Service::start(&mut scratch.run(&["./test"]));
    service.order("keep 100 100000");
    service.order("lose 3 3003");

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut master = File::from(openpt(flags).unwrap());
    unlockpt(&master).unwrap();
    tcsetwinsize(&master, Winsize { ws_row: 40, ws_col: 140, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    let slave = File::from(ioctl_tiocgptpeer(&master, flags).unwrap());
    let end = || slave.try_clone().unwrap();
    let mut command = scratch.dripline(&["top", &service.pid, "--interval", "100ms"]);
    let command = command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end());
    let mut top = command.spawn().unwrap();
    let written = Arc::new(Mutex::new(Vec::new()));
    let (mut from, into) = (master.try_clone().unwrap(), written.clone());
    thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            into.lock().unwrap().extend(&bytes[..count]);
        }
    });
    let mut press = |keys: &str, present: &[&str], absent: &[&str]| {
        master.write_all(keys.as_bytes()).unwrap();
        let start = Instant::now();
        loop {
            let shown = screen(&text(&written.lock().unwrap()));
            let has = |word: &&str| shown.contains(word);
            if present.iter().all(has) && !absent.iter().any(has) {
                break;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "after {keys:?}:\n{shown}");
            thread::sleep(Duration::from_millis(20));
        }
    };
    press("", &["./test", "keep", "lose", "9.5 MiB"], &[]);
    press("b", &["LIVE▾", "obey", "main"], &[]);
    press("/lose\r", &["lose"], &["keep "]);
    press("s", &["napshot 1"], &[]);
    service.order("lose 1 5000");
    press("d", &["+5,000 bytes"], &[]);
    press("W", &["wrote", "stood still"], &[]);
    press("q", &[], &[]);
    assert!(top.wait().unwrap().success());
    assert!(tcgetattr(&slave).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));

    let report = scratch.read(scratch.files("", ".drip")[0].to_str().unwrap());
    assert_eq!(report.processes[0].sites_under("lose")[0].bytes, 3 * 3003 + 5000);
    service.end();
}

#[test]
fn without_a_terminal_it_prints_plain_lines_with_what_grows_first() {
    let scratch = built("service.c");
    let mut service = Service::start(&mut scratch.run(&["./test"]));
    service.order("keep 10 100");
    service.order("grow 0 1000");
    let top = ["top", &service.pid, "--count", "2", "--interval", "200ms"];
    let printed = text_of(&scratch, &top);
    let looks = Vec::from_iter(printed.split("SITE\n").skip(1));
    assert!(looks.len() == 2 && !printed.contains('\x1b'), "{printed}");
    assert!(looks[1].lines().next().unwrap().contains("grow  service.c"), "{printed}");
    service.end();
}
