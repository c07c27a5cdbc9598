//! Which Java frames are the user's own, by their packages.

use std::borrow::Cow;
use std::sync::LazyLock;

use hashbrown::HashSet;
use wire::Language;

use crate::analyse::{Frame, Label};

/// The JDK, the JVM's other languages, and what starts or tests a program.
const PLATFORM: &str = "java javax jdk sun com.sun com.oracle org.graalvm jakarta kotlin kotlinx \
    scala groovy clojure org.jruby org.codehaus org.apache.groovy org.apache.maven org.apache.tools \
    org.gradle worker.org.gradle sbt xsbt junit org.junit org.testng org.scalatest org.spockframework \
    io.kotest io.cucumber org.mockito org.assertj org.openjdk net.bytebuddy com.intellij \
    org.springframework io.quarkus org.jboss org.apache.catalina org.apache.felix org.eclipse.jdt \
    org.eclipse.osgi org.eclipse.equinox org.eclipse.jetty dripline";

/// Well-known libraries that use native memory, or that call the program back.
const LIBRARIES: &str = "org.rocksdb io.netty com.github.luben net.jpountz org.xerial org.sqlite \
    org.duckdb org.lmdbjava org.fusesource org.lwjgl org.bytedeco org.opencv org.conscrypt \
    org.tensorflow org.pytorch org.nd4j org.agrona org.brotli org.zeromq org.slf4j org.hibernate \
    org.postgresql org.reactivestreams org.glassfish org.xnio org.eclipse.swt org.eclipse.jgit \
    ai.onnxruntime ai.djl ml.dmlc jnr com.kenai net.openhft io.aeron io.grpc io.vertx io.undertow \
    io.micronaut io.micrometer io.opentelemetry io.reactivex io.ktor io.javalin io.dropwizard \
    io.lettuce io.airlift reactor akka okhttp3 okio retrofit2 picocli zio cats ch.qos \
    com.aayushatharva com.fasterxml com.zaxxer com.mysql com.lmax com.github.benmanes \
    com.google.common com.google.protobuf com.google.gson com.google.inject com.amazonaws \
    software.amazon org.apache.commons org.apache.arrow org.apache.avro org.apache.parquet \
    org.apache.lucene org.apache.hadoop org.apache.kafka org.apache.spark org.apache.flink \
    org.apache.beam org.apache.pekko org.apache.camel org.apache.tomcat org.apache.coyote \
    org.apache.http org.apache.hc org.apache.logging";

static PLATFORM_PACKAGES: LazyLock<HashSet<&str>> = LazyLock::new(|| PLATFORM.split(' ').collect());
static LIBRARY_PACKAGES: LazyLock<HashSet<&str>> = LazyLock::new(|| LIBRARIES.split(' ').collect());

/// Under these, the next name tells one maker from another.
const HOSTS: [&str; 5] = ["github", "gitlab", "apache", "eclipse", "co"];

/// Its class and its method.
pub(super) fn names<'a>(frame: &Frame<'a>) -> (&'a str, &'a str) {
    let Label::Function(name) = frame.label else { return ("", "") };
    name.rsplit_once('.').unwrap_or(("", name))
}

/// No package of either list has more than three parts.
fn is_in(packages: &HashSet<&str>, class: &str) -> bool {
    class.match_indices('.').take(3).any(|(at, _)| packages.contains(&class[..at]))
}

/// A method's name, with `*` for the numbers of lambdas, proxies and anonymous or hidden classes.
pub(super) fn steady_method(name: &str) -> Cow<'_, str> {
    const NUMBERED: [&str; 4] =
        ["Proxy", "proxy", "GeneratedMethodAccessor", "GeneratedConstructorAccessor"];
    if !name.contains(|c: char| c.is_ascii_digit()) {
        return name.into();
    }
    let mut steady = String::new();
    for part in name.split_inclusive(['.', '$', '/']) {
        let word = part.trim_end_matches(['.', '$', '/']);
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_hash = word.len() >= 7 && word.bytes().all(|it| it.is_ascii_hexdigit());
        if steady.ends_with(['$', '/']) && (is_hash || word.starts_with("0x")) {
            steady.extend(["*", &part[word.len()..]]);
        } else if stem.len() < word.len() && (stem.is_empty() || NUMBERED.contains(&stem)) {
            steady.extend([stem, "*", &part[word.len()..]]);
        } else {
            steady += part;
        }
    }
    steady.into()
}

/// Of `com.example.shop`, that is `example`. `None` if the package is named after no domain.
fn domain<'a>(frame: &Frame<'a>) -> Option<&'a str> {
    let (package, _) = names(frame).0.rsplit_once('.')?;
    let mut parts = package.split('.');
    parts
        .next()
        .filter(|top| top.len() == 2 || ["com", "org", "net", "edu", "dev"].contains(top))?;
    parts.find(|part| !HOSTS.contains(part))
}

pub(super) fn maker<'a>(frame: &Frame<'a>) -> &'a str {
    domain(frame).unwrap_or_else(|| names(frame).0.split_once('.').map_or("", |(first, _)| first))
}

/// Whether anyone wrote it, other than the platform's makers.
pub(in crate::analyse) fn is_written(frame: &Frame) -> bool {
    let (class, _) = names(frame);
    let is_generated = frame.line.is_none() && (class.contains("$$") || class.contains("$Proxy"));
    frame.language == Language::Java && !is_generated && !is_in(&PLATFORM_PACKAGES, class)
}

pub(super) fn seems_own(frame: &Frame) -> bool {
    is_written(frame) && !is_in(&LIBRARY_PACKAGES, names(frame).0)
}

pub(super) fn judge(frames: &mut [Frame]) {
    let written = || frames.iter().rev().filter(|frame| is_written(frame));
    let is_main = |frame: &&Frame| names(frame).1 == "main";
    let is_test = |frame: &&Frame| names(frame).0.ends_with("Test");
    let unknown = written().find(|frame| seems_own(frame));
    // A well-known library is the program, if nothing else is and it was run as one.
    let outermost = unknown.or_else(|| written().find(|frame| is_main(frame) || is_test(frame)));
    let home = outermost.map(maker);
    let has_domain = outermost.filter(is_main).and_then(domain).is_some();
    let native_method = frames.iter().find(|frame| frame.language == Language::Java);
    let binding = native_method.filter(|frame| frame.line.is_none()).map(maker);
    let is_own = |frame: &Frame| match Some(maker(frame)) {
        _ if !is_written(frame) || (unknown.is_some() && !seems_own(frame)) => false,
        maker if maker == home => true,
        // It may as well be the user's, under a framework that is not known.
        maker => seems_own(frame) && maker != binding && !(has_domain && domain(frame).is_some()),
    };
    let judged = Vec::from_iter(frames.iter().map(is_own));
    // A native method has no line to go to.
    let has_lines = frames.iter().zip(&judged).any(|(frame, own)| *own && frame.line.is_some());
    for (frame, is_own) in frames.iter_mut().zip(judged) {
        if frame.language == Language::Java {
            frame.judged_own = Some(is_own && (frame.line.is_some() || !has_lines));
        }
    }
}
