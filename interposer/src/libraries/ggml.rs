//! ggml. Its tensors lie in their context's memory, and end when that is freed or reset.
//!
//! The function that makes them is not exported, so those that return them are hooked instead.

use core::ffi::{CStr, c_char};

use wire::tensor::{Description, Tensor};
use wire::{Address, Bytes};

use super::telling::{self, Attributes, Birth, OpName, ask};
use super::{Choice, Library, Survey, field, task_in};
use crate::arch::Call;
use crate::divert::{Entry, Scope, Task, Then};
use crate::private;
use crate::real::Function;
use crate::recorder::record;
use crate::stack::modules::Module;

pub(super) static GGML: Library =
    Library { name: "ggml", sign: c"ggml_new_tensor", survey, choose };

/// The functions that take a context first and return a tensor are one of these, and any suffixes.
const STEMS: &str = "new_tensor dup_tensor view_tensor dup add add1 add_cast add_id acc sub mul div \
    sqr sqrt log expm1 softplus sin cos sum sum_rows cumsum mean argmax count_equal repeat concat abs \
    sgn neg step tanh elu relu leaky_relu sigmoid gelu silu hardswish hardsigmoid exp floor ceil \
    round trunc xielu glu reglu geglu swiglu swiglu_oai norm rms_norm group_norm l2_norm mul_mat \
    mul_mat_id out_prod scale scale_bias set cpy cast cont reshape view permute transpose get_rows \
    set_rows diag diag_mask_inf diag_mask_zero soft_max rope rope_multi rope_custom clamp im2col \
    conv conv_1d_dw conv_1d_dw_ph conv_1d_ph conv_2d_dw conv_2d_sk_p0 conv_2d_s1_ph conv_transpose \
    conv_transpose_2d_p0 pool upscale interpolate pad pad_reflect roll tri fill timestep_embedding \
    argsort argsort_top_k top_k arange flash_attn ssm_conv ssm_scan win_part win_unpart unary \
    get_rel_pos add_rel_pos rwkv_wkv6 rwkv_wkv7 gated_linear_attn gated_delta_net solve_tri \
    map_custom1 map_custom2 map_custom3 custom cross_entropy_loss opt_step_adamw opt_step_sgd";
const SUFFIXES: &str =
    "_inplace _1d _2d _3d _4d _ext _back _erf _quick _swapped _split _direct _circular";

static OTHER_TASKS: [(&str, &Task); 2] =
    [("ggml_free", &Task::before(end)), ("ggml_reset", &Task::before(end))];

/// Where a tensor has its four lengths, the fastest first. Its type is its first field.
const LENGTHS: usize = 16;
const DTYPES: [(&str, &str); 8] = [
    ("f16", "float16"),
    ("f32", "float32"),
    ("f64", "float64"),
    ("bf16", "bfloat16"),
    ("i8", "int8"),
    ("i16", "int16"),
    ("i32", "int32"),
    ("i64", "int64"),
];

#[derive(Default)]
pub(super) struct State {
    op: Scope,
}

/// The getters of one copy of the library. Each takes one argument or none, and only reads.
struct Getters {
    memory: Function,
    memory_bytes: Function,
    overhead: Function,
    data: Function,
    bytes: Function,
    elements: Function,
    type_name: Function,
    /// Versions without it have their lengths elsewhere.
    rank: Option<Function>,
    is_view: Option<Function>,
}

fn survey(module: &Module) -> Option<Survey> {
    // SAFETY: they are called only from hooks of the same module.
    let find = |name| unsafe { Function::at(module.export(name)?.start as usize) };
    let getters = private::leak(Getters {
        memory: find(c"ggml_get_mem_buffer")?,
        memory_bytes: find(c"ggml_get_mem_size")?,
        overhead: find(c"ggml_tensor_overhead")?,
        data: find(c"ggml_get_data")?,
        bytes: find(c"ggml_nbytes")?,
        elements: find(c"ggml_nelements")?,
        type_name: find(c"ggml_type_name")?,
        rank: find(c"ggml_n_dims"),
        is_view: find(c"ggml_is_view"),
    })?;
    Some(Survey {
        is_known: getters.rank.is_some(),
        context: core::ptr::from_ref(getters) as usize,
    })
}

fn choose(symbol: &[u8], _: &Survey) -> Choice {
    static MAKE: Task = Task { before: make, after: made };
    let mut name = symbol.strip_prefix(b"ggml_")?;
    while !STEMS.split(' ').any(|stem| stem.as_bytes() == name) {
        match SUFFIXES.split(' ').find_map(|suffix| name.strip_suffix(suffix.as_bytes())) {
            Some(shorter) => name = shorter,
            None => return task_in(&OTHER_TASKS, symbol),
        }
    }
    Some((&MAKE, 0))
}

/// # Safety
/// `argument` is what the getter takes: a live context, a live tensor or a tensor's type.
unsafe fn get(getter: Function, argument: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { getter.call(argument, 0, 0) }
}

fn make(call: &mut Call, entry: &Entry) -> Then {
    let caller = call.caller();
    let is_outermost = ask(|recorder| {
        let state = recorder.libraries();
        let is_outermost = state.ggml.op.enter(caller);
        if is_outermost {
            state.op = OpName::of(entry.name().to_bytes());
        }
        Some(is_outermost)
    });
    call.kept[0] = usize::from(is_outermost == Some(true));
    // The widest, `ggml_rope_multi`, has five words on the stack.
    is_outermost.map_or(Then::Leave, |_| Then::Return(16))
}

/// An op tells again of the tensor that a function inside it has made, since it may have changed it.
fn made(call: &Call, entry: &Entry) {
    let (context, tensor) = (call.word(0), call.result());
    // SAFETY: `survey` made it.
    let getters: &Getters = unsafe { entry.context() };
    // SAFETY: the context was an argument, and a tensor is read only if it lies in that.
    record(|recorder| unsafe {
        if call.kept[0] == 1 {
            recorder.libraries().ggml.op.leave();
        }
        if tensor.wrapping_sub(get(getters.memory, context)) >= get(getters.memory_bytes, context) {
            return Some(());
        }
        let (data, bytes) = (get(getters.data, tensor), get(getters.bytes, tensor));
        let has_own_data = data.wrapping_sub(tensor) <= get(getters.overhead, 0);
        let storage = telling::storage(if has_own_data { data } else { 0 }, bytes);
        let birth = Birth { may_repeat: true, ..Birth::tensor(tensor, storage) };
        birth.tell(true, call.caller(), recorder)?;

        let Some(rank) = getters.rank else { return Some(()) };
        let dtype = get(getters.type_name, field::<u32>(tensor, 0) as usize) as *const c_char;
        let dtype = if dtype.is_null() { c"" } else { CStr::from_ptr(dtype) }.to_bytes();
        let usual = DTYPES.iter().find(|(own, _)| own.as_bytes() == dtype);
        let mut text = Attributes::of(usual.map_or(dtype, |(_, usual)| usual.as_bytes()));
        text.push(if has_own_data { b"\0cpu\0" } else { b"\0\0" });
        let length = |index: usize| field(tensor, LENGTHS + 8 * index);
        let elements = text.push_shape((get(rank, tensor) as u32 as usize).min(4), length);
        let is_view = getters.is_view.map(|is_view| get(is_view, tensor) as u8 != 0);
        let description = Description {
            storage,
            bytes: Bytes(bytes as u64),
            is_view: is_view.or(has_own_data.then_some(false)),
            has_shape: elements == Some(get(getters.elements, tensor) as u64),
            text: text.as_bytes(),
        };
        telling::describe(tensor, description, recorder)
    });
}

fn end(call: &mut Call, entry: &Entry) -> Then {
    if let context @ 1.. = call.word(0) {
        // SAFETY: `survey` made the getters, and the context has yet to be freed.
        let [address, bytes] = unsafe {
            let getters: &Getters = entry.context();
            [getters.memory, getters.memory_bytes].map(|getter| get(getter, context) as u64)
        };
        let (news, caller) =
            (Tensor::AllDied { address: Address(address), bytes: Bytes(bytes) }, call.caller());
        record(|recorder| {
            recorder.note_cleaning(|| Address(0), caller)?;
            telling::tell(news, recorder)
        });
    }
    Then::Leave
}
