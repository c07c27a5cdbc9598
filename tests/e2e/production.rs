//! `--listen`, rotating captures, the collector's budget, and reports on many hosts.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::cgroup::Cgroup;
use crate::pprof::pprof_of;
use crate::sampling::margin;
use crate::service::Service;
use crate::support::{
    DRIPLINE, Run, Scratch, built, has_containers, json_of, needed, read_line, text, text_of, until,
};

/// A service, and the address of its endpoints.
fn listening(scratch: &Scratch) -> (Service, String) {
    let mut service = Service::start(&mut scratch.run(&["--listen", "0", "./test"]));
    let told = read_line(&mut service.child().stderr);
    (service, told.trim().split_once("http://").unwrap().1.into())
}

fn exchange(address: &str, request: &str) -> String {
    let (Ok(mut stream), mut answer) = (TcpStream::connect(address), Vec::new()) else {
        return String::new();
    };
    // A server may hang up on a bad request before it has all of it.
    let _ = stream.write_all(request.as_bytes());
    let _ = stream.read_to_end(&mut answer);
    text(&answer)
}

fn get(address: &str, path: &str) -> String {
    exchange(address, &format!("GET {path} HTTP/1.0\r\n\r\n"))
}

#[test]
fn prometheus_scrapes_a_leaking_program_and_a_query_shows_the_leak() {
    let scratch = built("service.c");
    let (mut service, address) = listening(&scratch);
    service.order("grow 0 10000");
    let config = format!(
        "scrape_configs: [{{job_name: dripline, scrape_interval: 500ms, static_configs: [{{targets: ['{address}']}}]}}]"
    );
    fs::write(scratch.path("prometheus.yml"), config).unwrap();
    let own = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let line = format!(
        "echo $$; exec {} --config.file prometheus.yml --storage.tsdb.path data --web.listen-address {own} 2>log",
        needed("usr/bin/prometheus")
    );
    let mut prometheus = Service::start(&mut scratch.shell(&line));
    let mut first = |query: &str| {
        let mut found = Value::Null;
        until(|| {
            sleep(Duration::from_millis(200));
            let log = fs::read_to_string(scratch.path("log"));
            assert!(prometheus.child().try_wait().unwrap().is_none(), "{log:?}");
            let answer = get(&own, &format!("/api/v1/query?query={query}"));
            let body = answer.split_once("\r\n\r\n").map_or("", |(_, body)| body);
            found = serde_json::from_str(body).unwrap_or(Value::Null)["data"]["result"][0].clone();
            !found.is_null()
        });
        found["metric"].clone()
    };
    assert_eq!(first("topk(1,dripline_site_growth_bytes_per_second)")["function"], "grow");
    assert_eq!(first("topk(1,deriv(dripline_live_bytes[1m])%3E100000)")["library"], "test");
    service.end();
}

#[test]
fn pprof_reads_the_endpoint_on_loopback_while_other_clients_dawdle_or_babble() {
    let scratch = built("service.c");
    let (mut service, address) = listening(&scratch);
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let slow = Vec::from_iter((0..80).map(|_| {
        let mut stream = TcpStream::connect(&address).unwrap();
        stream.write_all(b"GET /metr").unwrap();
        stream
    }));
    for (request, status) in [
        ("\u{1}\u{2} nonsense\r\n\r\n", "400"),
        ("GET /elsewhere HTTP/1.1\r\n\r\n", "404"),
        ("POST /metrics HTTP/1.1\r\n\r\n", "405"),
    ] {
        assert_eq!(exchange(&address, request).split(' ').nth(1), Some(status), "{request:?}");
    }
    exchange(&address, &format!("GET /{}", "x".repeat(100_000)));
    // More than any ring holds.
    service.order("pass 2000000 10");
    service.order("keep 7 3003");
    let url = format!("http://{address}/debug/pprof/heap");
    let top = text(&pprof_of(&scratch, &["-top", "-unit=B"], &url).stdout);
    assert!(top.lines().any(|it| it.contains("21021B") && it.contains("keep")), "{top}");
    assert!(get(&address, "/metrics").contains("function=\"keep\",op=\"\"} 21021\n"));
    drop(slow);
    scratch.run(&["--listen", &address, "./test"]).fail(125, &[&address, "in use"]);
    service.end();
}

#[test]
fn rotated_captures_keep_to_their_budget_and_spare_other_files() {
    const BUDGET: u64 = 40 << 10;
    let scratch = built("service.c");
    fs::create_dir(scratch.path("kept")).unwrap();
    fs::write(scratch.path("kept/notes.txt"), "mine").unwrap();
    let options =
        ["--rotate", "kept", "--rotate-every", "50ms", "--disk-budget", "40KiB", "./test"];
    let mut service = Service::start(&mut scratch.run(&options));
    service.order("keep 7 3003");
    let rotated = || scratch.files("kept", ".drip");
    let mut oldest = None;
    until(|| {
        oldest = oldest.take().or(rotated().into_iter().min());
        oldest.as_ref().is_some_and(|path| !path.exists())
    });
    service.end();
    let sizes = Vec::from_iter(rotated().iter().map(|path| path.metadata().unwrap().len()));
    assert!(sizes.len() > 1 && sizes.iter().sum::<u64>() <= BUDGET, "{sizes:?}");
    assert_eq!(fs::read_to_string(scratch.path("kept/notes.txt")).unwrap(), "mine");
    // They all show one process, which counts once.
    scratch.read("kept").process().assert_left(7, 3003, "service.c", "keep");
}

#[test]
fn a_capture_is_written_when_the_cgroup_nears_its_limit() {
    if !has_containers() {
        return;
    }
    let scratch = built("service.c");
    let cgroup = Cgroup::new(&scratch, 1000, 500, 0);
    let run = r#"exec "$0" run --rotate kept --rotate-every never ./test"#;
    let mut service = Service::start(&mut cgroup.shell(run));
    service.order("keep 7 3003");
    cgroup.set_used(850);
    let near = || scratch.files("kept", "-near-limit.drip");
    until(|| !near().is_empty());
    scratch.read(near()[0].to_str().unwrap()).processes[0].assert_left(
        7,
        3003,
        "service.c",
        "keep",
    );
    service.end();
    assert_eq!(near().len(), 1);
}

#[test]
fn the_collector_keeps_to_its_budget_by_sampling_and_says_so() {
    const BYTES: u64 = 4_000_000 * 24;
    let scratch = built("service.c");
    let mut service = Service::start(&mut scratch.run(&["--memory-budget", "96MiB", "./test"]));
    service.order("keep 4000000 24");
    scratch.dripline(&["snapshot", &service.pid]).succeed();
    let status = fs::read_to_string(format!("/proc/{}/status", service.child().id())).unwrap();
    let kibibytes = |name| -> u64 {
        status.split(name).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let peak = kibibytes("VmHWM:") - kibibytes("RssFile:") - kibibytes("RssShmem:");
    assert!(peak < 96 << 10, "{status}");
    let page = text(&service.end().stderr);
    assert!(page.contains("--memory-budget") && page.contains("estimates"), "{page}");
    let bytes = scratch.report().process().heap().live_bytes;
    assert!(bytes.abs_diff(BYTES) < margin(BYTES, 512 << 10), "{page}");
}

#[test]
fn a_backlog_that_is_larger_than_the_budget_is_sampled_as_it_is_read() {
    const BYTES: u64 = 2_000_000 * 24;
    let scratch = built("service.c");
    scratch.bare("echo keep 2000000 24 | env $BARE ./test").succeed();
    let collect = ["collect", "spool", "--once", "--memory-budget", "32MiB", "-o", "capture"];
    let page = text(&scratch.dripline(&collect).succeed().stderr);
    assert!(page.contains("--memory-budget") && page.contains("estimates"), "{page}");
    let bytes = scratch.read("capture").process().heap().live_bytes;
    assert!(bytes.abs_diff(BYTES) < margin(BYTES, 512 << 10), "{page}");
}

#[test]
fn the_captures_of_several_hosts_are_added_up_by_site() {
    if !has_containers() {
        return;
    }
    let scratch = built("service.c");
    for (host, options, blocks) in [("one", "", 2), ("two", "", 5), ("few", "--sample 1KiB", 9)] {
        let run = format!(
            "hostname {host}; echo lose {blocks} 100000 | \"$0\" run {options} -o {host}.drip ./test"
        );
        let words = ["unshare", "--map-root-user", "--uts", "sh", "-c", &run, DRIPLINE];
        scratch.command(&words).succeed();
    }
    let merged = |other: &str| {
        let report = ["report", "one.drip", other];
        let json = json_of(&scratch, &report);
        let sites = json["merged_sites"].as_array().unwrap();
        let site = sites.iter().find(|it| it["frames"][0]["function"] == "lose").unwrap();
        (site.clone(), text_of(&scratch, &report))
    };
    let (site, page) = merged("two.drip");
    assert_eq!((&site["blocks"], &site["kind"]), (&7.into(), &"definite".into()));
    assert!(page.contains("on 2 hosts (two, one)"), "{page}");
    // What only some of them have a verdict on has none in the sum.
    let (site, page) = merged("few.drip");
    assert_eq!((&site["blocks"], &site["kind"]), (&11.into(), &"unscanned".into()));
    assert!(site["bytes_error"].is_number(), "{page}");
}
