//! Why a process cannot be attached, each with what to do about it.

use std::{fs, io};

use anyhow::{Result, anyhow, bail, ensure};

use super::Consent;
use super::places::{file_of, is_attached_copy};
use crate::running::{Running, number, words};
use crate::scan::maps::Area;
use crate::{launch, text};

const CAP_SYS_PTRACE: u32 = 19;

/// What holds for both ways to attach.
pub(super) fn check(process: &Running, areas: &[Area], consent: Consent) -> Result<()> {
    let (pid, status) =
        (process.pid, process.read("status").map_err(|it| process.unreadable(&it))?);
    ensure!(pid != std::process::id(), "process {pid} is this dripline");
    ensure!(
        process.tracking()?.is_none(),
        "process {pid} is tracked already; `dripline top {pid}` and `dripline dump {pid}` look into it"
    );
    ensure!(
        !areas.iter().any(|area| file_of(area) == launch::LIBRARY && !is_attached_copy(area)),
        "process {pid} was started with {}, and its tracking has ended or never began; restart it",
        launch::LIBRARY
    );
    ensure!(
        areas.iter().any(|area| is_libc(file_of(area))),
        "process {pid} has no glibc to load the library: it is statically linked, or uses musl"
    );
    let mut header = [0; 5];
    let read = fs::File::open(process.living_path("exe"))
        .and_then(|mut it| io::Read::read(&mut it, &mut header));
    ensure!(read.is_err() || header[4] != object::elf::ELFCLASS32.0, "process {pid} is 32-bit");
    ensure!(
        words(&status, "State").next() != Some("T"),
        "process {pid} is stopped; continue it with `kill -CONT {pid}`"
    );
    match number(&status, "Seccomp") {
        Some(1) => {
            bail!("process {pid} is in seccomp's strict mode, in which the library cannot run")
        }
        Some(2) if !consent.ignores_seccomp && has_own_filter(pid, &status) => bail!(
            "process {pid} has a seccomp filter of its own or of its service's, which may kill it for the library's calls; if that allows what systemd's @system-service does, add --despite-seccomp"
        ),
        _ => Ok(()),
    }
}

pub(super) fn is_libc(file: &str) -> bool {
    file == "libc.so.6" || file.strip_prefix("libc-2.").is_some_and(|rest| rest.ends_with(".so"))
}

/// Whether it has more filters than the first process of its pid namespace. Those are a container's,
/// which any program must do with. Before Linux 5.9 they are not counted.
fn has_own_filter(pid: u32, status: &str) -> bool {
    let parent = |status: &String| {
        let is_first = number(status, "NSpid").or(number(status, "Pid")) == Some(1);
        fs::read_to_string(format!(
            "/proc/{}/status",
            number(status, "PPid").filter(|_| !is_first)?
        ))
        .ok()
    };
    let own = fs::read_to_string(format!("/proc/{pid}/status")).ok();
    let first = std::iter::successors(own, parent).last().unwrap_or_default();
    let filters = |status| number(status, "Seccomp_filters").or(number(status, "Seccomp"));
    filters(status) > filters(&first)
}

/// The setting or the capability that is missing, after the kernel has refused to let it be traced.
pub(super) fn of_tracing(process: &Running, error: &io::Error) -> anyhow::Error {
    let pid = process.pid;
    if error.kind() != io::ErrorKind::PermissionDenied || !process.is_alive() {
        return process.unreadable(error);
    }
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let tracer = number(&process.read("status").unwrap_or_default(), "TracerPid");
    let scope = read("/proc/sys/kernel/yama/ptrace_scope").trim().parse().unwrap_or(0);
    anyhow!(
        "cannot trace process {pid}: {}",
        cause(tracer, scope, &read("/proc/self/status"), error)
    )
}

/// `scope` is Yama's, and `own` this process's status.
fn cause(tracer: Option<u32>, scope: u32, own: &str, error: &io::Error) -> String {
    let capabilities =
        words(own, "CapEff").next().and_then(|set| u64::from_str_radix(set, 16).ok());
    let has_capability = capabilities.is_some_and(|set| set >> CAP_SYS_PTRACE & 1 == 1);
    const CAPABILITY: &str = "CAP_SYS_PTRACE (sudo, or --cap-add SYS_PTRACE for a container)";
    match (tracer, scope) {
        (Some(tracer @ 1..), _) => format!("process {tracer} traces it already; end that debugger first"),
        (_, 3..) => "kernel.yama.ptrace_scope is 3, which forbids that until the next boot; start the program under dripline".into(),
        (_, 1..) if !has_capability => {
            format!("kernel.yama.ptrace_scope is {scope}; set it to 0 with sysctl, or run with {CAPABILITY}")
        }
        _ if number(own, "Seccomp") == Some(2) => {
            format!("dripline's seccomp filter may forbid ptrace; allow it, as Docker does with {CAPABILITY}")
        }
        _ if !has_capability => {
            format!("it has changed its user, may not be dumped, or has capabilities that dripline lacks; run with {CAPABILITY}")
        }
        _ => format!("{}; look in the log of SELinux or AppArmor", text::cause(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_setting_or_the_capability() {
        let (plain, capable) =
            ("CapEff:\t00000000a80425fb\nSeccomp:\t0\n", "CapEff:\t0000000000080000\n");
        for (tracer, scope, own, expected) in [
            (7, 1, plain, "process 7 traces"),
            (0, 1, plain, "ptrace_scope is 1; set it to 0"),
            (0, 2, plain, "ptrace_scope is 2"),
            (0, 3, capable, "until the next boot"),
            (0, 0, "Seccomp:\t2\n", "seccomp filter"),
            (0, 0, plain, "run with CAP_SYS_PTRACE"),
            (0, 2, capable, "SELinux"),
        ] {
            let found = cause(Some(tracer), scope, own, &io::ErrorKind::PermissionDenied.into());
            assert!(found.contains(expected), "{found}");
        }
    }
}
