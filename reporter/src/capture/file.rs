//! A capture as a file: a header, then MessagePack in one checksummed zstd frame.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::Capture;
use super::validate::validate;
use crate::text;

const MAGIC: &[u8; 8] = b"DRIPLINE";
const VERSION: u32 = 1;
/// The magic, the version, and the body's length packed and unpacked.
const HEADER_BYTES: usize = 8 + 4 + 8 + 8;
/// The most that a body unpacks to: room for about a billion live blocks.
const MAX_UNPACKED: u64 = 8 << 30;

impl Capture {
    /// Reads a capture. An error is one line that names the file and the cause.
    pub fn read(path: &Path) -> Result<Self> {
        let capture = File::open(path).map_err(plain).and_then(Self::read_from);
        capture.map_err(|error| anyhow!("cannot read {}: {error}", path.display()))
    }

    pub(crate) fn read_from(mut file: impl Read) -> Result<Self> {
        let mut read_up_to = |limit: u64| {
            let mut bytes = Vec::new();
            file.by_ref().take(limit).read_to_end(&mut bytes).map(|_| bytes).map_err(plain)
        };
        let header = read_up_to(HEADER_BYTES as u64)?;
        ensure!(!header.is_empty(), "the file is empty");
        ensure!(
            header.iter().zip(MAGIC).all(|(found, wanted)| found == wanted),
            "it is not a dripline capture; `dripline run -o FILE` writes one"
        );
        let number = |from: usize, bytes: usize| {
            let field = header
                .get(from..from + bytes)
                .ok_or_else(|| anyhow!("it is cut short in its header"))?;
            anyhow::Ok(field.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
        };
        match number(8, 4)? {
            0 => bail!("it is damaged: its format version is 0"),
            version if version > VERSION.into() => bail!(
                "it has format version {version}, newer than the {VERSION} that this dripline reads; upgrade dripline"
            ),
            _ => {}
        }
        let (packed, unpacked) = (number(12, 8)?, number(20, 8)?);
        ensure!(
            packed.max(unpacked) <= MAX_UNPACKED,
            "it is damaged, or larger than the limit of 8 GiB unpacked"
        );

        let body = read_up_to(packed + 1)?;
        let size = |body: u64| body + HEADER_BYTES as u64;
        let found = body.len() as u64;
        ensure!(found >= packed, "it is cut short: {} of {} bytes", size(found), size(packed));
        ensure!(found == packed, "it is damaged: more data follows its end");
        unpack(&body, unpacked).map_err(|error| anyhow!("it is damaged: {error}"))
    }

    pub(crate) fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut packer = zstd::Encoder::new(Vec::new(), 1)?;
        packer.include_checksum(true)?;
        let mut counted = BufWriter::new(Counted(packer, 0));
        rmp_serde::encode::write_named(&mut counted, self).map_err(io::Error::other)?;
        let Counted(packer, unpacked) =
            counted.into_inner().map_err(io::IntoInnerError::into_error)?;
        if unpacked > MAX_UNPACKED {
            return Err(io::Error::other("the capture is larger than the limit of 8 GiB unpacked"));
        }
        let body = packer.finish()?;
        let packed = body.len() as u64;
        let parts: [&[u8]; 5] =
            [MAGIC, &VERSION.to_le_bytes(), &packed.to_le_bytes(), &unpacked.to_le_bytes(), &body];
        parts.into_iter().try_for_each(|part| out.write_all(part))
    }
}

fn plain(error: io::Error) -> anyhow::Error {
    anyhow!(text::cause(&error))
}

/// Memory grows with what the body really holds, never with a size that it claims.
fn unpack(body: &[u8], unpacked: u64) -> Result<Capture> {
    let mut content = BufReader::new(zstd::Decoder::with_buffer(body)?.take(unpacked + 1));
    let mut decoder = rmp_serde::Deserializer::new(&mut content);
    decoder.set_max_depth(32);
    let capture = serde::Deserialize::deserialize(&mut decoder)?;
    // Reading to the frame's end also checks its checksum.
    ensure!(
        content.read(&mut [0])? == 0 && content.get_ref().limit() == 1,
        "its size is not what its header says"
    );
    validate(&capture).map_err(|flaw| anyhow!(flaw))?;
    Ok(capture)
}

struct Counted<W>(W, u64);

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1 += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests;
