use proptest::collection::vec;
use proptest::prelude::*;
use wire::{Address, Bytes};

use super::*;
use crate::capture::{Block, Blocks, Micros, Stack};
use crate::{Format, Report, Style};

const SAMPLE: &[u8] = include_bytes!("../../../../tests/captures/v1.drip");

fn bytes_of(capture: &Capture) -> Vec<u8> {
    let mut bytes = Vec::new();
    capture.write_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_capture_reads_back_as_it_was_written() {
    let capture = Capture::read_from(SAMPLE).unwrap();
    assert_eq!(Capture::read_from(&bytes_of(&capture)[..]).unwrap(), capture);
}

#[test]
fn a_capture_cut_anywhere_says_so() {
    for length in 1..SAMPLE.len() {
        let error = Capture::read_from(&SAMPLE[..length]).unwrap_err().to_string();
        assert!(error.contains("cut short"), "{length}: {error}");
    }
}

#[test]
fn a_stack_that_is_its_own_parent_is_refused() {
    let mut capture = Capture::read_from(SAMPLE).unwrap();
    capture.stacks.nodes[0].0 = Stack(1);
    let error = Capture::read_from(&bytes_of(&capture)[..]).unwrap_err().to_string();
    assert_eq!(error, "it is damaged: a stack comes before its parent");
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn blocks_unpack_to_what_was_packed(fields in vec(any::<(u64, u64, u64, u32, u32)>(), 0..8)) {
        let blocks = Vec::from_iter(fields.into_iter().map(|(address, bytes, born, origin, thread)| {
            Block { address: Address(address), bytes: Bytes(bytes), born: Micros(born), origin, thread }
        }));
        prop_assert_eq!(Vec::from_iter(Blocks::from_iter(blocks.clone()).iter()), blocks);
    }

    /// The change is made under the checksum, as a faulty writer would make it.
    #[test]
    fn a_changed_body_is_refused_or_renders(from_end in 1..1500usize, anywhere: prop::sample::Index, near_end: bool, byte: u8) {
        let mut body = zstd::decode_all(&SAMPLE[HEADER_BYTES..]).unwrap();
        let place = if near_end { body.len() - from_end } else { anywhere.index(body.len()) };
        body[place] = byte;
        if let Ok(capture) = unpack(&zstd::encode_all(&body[..], 1).unwrap(), body.len() as u64) {
            let (captures, mut json) = ([capture], Vec::new());
            let report = Report::new(&captures, 3);
            for format in [Format::Text, Format::Html, Format::Flamegraph, Format::Pprof] {
                format.render(&report, &Style::default(), &mut io::sink()).unwrap();
            }
            Format::Json.render(&report, &Style::default(), &mut json).unwrap();
            prop_assert!(serde_json::from_slice::<serde_json::Value>(&json).is_ok());
        }
    }
}
