//! What ND4J keeps for itself.

use super::jvm::{name, starts};
use crate::analyse::{Frame, is_nd4js};
use crate::capture::Kind;

/// Its ops are registered as its library loads, and lost when their table goes at the end.
const NATIVE: &str = "_GLOBAL__sub_I_ sd::ConstantHelper:: sd::ConstantShapeHelper:: \
    sd::ConstantTadHelper::";
const JAVA: &str = "org.nd4j.linalg.cpu.nativecpu.cache.ConstantBuffersCache. \
    org.nd4j.linalg.cpu.nativecpu.CpuTADManager. org.nd4j.linalg.factory.RandomFactory.getRandom \
    org.nd4j.linalg.factory.Nd4j.<clinit> org.nd4j.linalg.factory.Nd4j.empty";

pub(super) fn is_its_own(frames: &[Frame], _: Kind) -> bool {
    frames.iter().any(|frame| match frame.is_managed() {
        true => name(frame).starts_with("org.nd4j.") && starts(name(frame), JAVA),
        false => is_nd4js(frame) && starts(name(frame), NATIVE),
    })
}
