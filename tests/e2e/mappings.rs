//! The program's own mappings are resources, and can end in part.

use crate::support::{built, line};

#[test]
fn what_is_left_of_each_mapping_stays_with_the_line_that_made_it() {
    const P: u64 = 4096;
    let report = built("mappings.c").track_unchanged(&[], &["./test", "2000"]);
    let process = report.process();
    let sites = process.sites.iter().filter(|site| site.resource == "mapping");
    let mut left =
        Vec::from_iter(sites.map(|site| (site.frames[0].line.unwrap(), site.blocks, site.bytes)));
    left.sort_unstable();
    let expected = [
        ("odd", 1, 101),
        ("ends", 1, 7 * P),
        ("split", 2, 16 * P),
        ("under", 1, 27 * P),
        ("kept", 1, 40 * P),
        ("over", 1, 3 * P),
        ("moved", 1, 50 * P),
        ("sbrk", 1, 700),
        ("brk", 1, 800),
    ];
    assert_eq!(
        left,
        expected.map(|(mark, blocks, bytes)| (line("mappings.c", mark), blocks, bytes))
    );
    let totals = process.totals["mapping"];
    assert_eq!(totals.frees, 2 + 4 * 2000 * 2);
    assert_eq!(totals.allocated_bytes - totals.freed_bytes, totals.live_bytes);
    assert_eq!(process.site_of_size(1 << 22).resource, "heap");
}
