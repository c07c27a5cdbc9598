//! The names of ND4J's ops that go by a family and a number, as their Java classes give them.

/// Each family's `number=name`s.
const FAMILIES: [(&str, &str); 19] = [
    (
        "broadcast",
        "0=broadcastadd 1=broadcastsub 2=broadcastmul 3=broadcastdiv 4=broadcastrdiv \
        5=broadcastrsub 6=broadcastcopy 13=broadcast_min 14=broadcast_max 15=broadcast_amin \
        16=broadcast_amax",
    ),
    (
        "broadcast_bool",
        "0=broadcast_equalto 1=broadcast_greaterthan 2=broadcast_lessthan \
        4=broadcast_greaterthanorequal 6=broadcast_notequal 11=broadcast_lessthanorequal",
    ),
    ("index_reduce", "4=first_index 5=last_index"),
    (
        "pairwise",
        "1=copy 4=pow_pairwise 7=max_pairwise 8=min_pairwise 10=axpy 12=cas 13=car \
        14=remainder 15=fmod 26=RelativeError 27=BinaryRelativeError 28=BinaryMinimalRelativeError \
        34=amax_pairwise 35=amin_pairwise",
    ),
    ("pairwise_bool", "3=eps 5=match_condition_transform 7=and 8=or 9=xor 10=not"),
    (
        "random",
        "0=distribution_uniform 1=dropout 2=dropout_inverted 3=probablistic_merge \
        4=linspace_random 5=choice 6=distribution_gaussian 7=distribution_bernoulli \
        8=distribution_binomial 9=distribution_binomial_ex 10=distribution_lognormal \
        11=distribution_truncated 12=alpha_dropout",
    ),
    (
        "reduce3",
        "0=manhattan 1=euclidean 2=cosinesimilarity 3=dot 4=equals_with_eps \
        5=cosinedistance 6=jaccarddistance 7=hammingdistance",
    ),
    ("reduce_bool", "0=any 1=all 4=hasnan 5=hasinf"),
    (
        "reduce_float",
        "0=reduce_mean 1=amean 2=reduce_norm1 3=reduce_norm2 4=reduce_normmax \
        7=reduce_sqnorm 8=entropy 9=logentropy 10=shannonentropy",
    ),
    ("reduce_long", "0=countNonZero 1=countZero 2=match_condition"),
    ("reduce_same", "0=reduce_sum 1=reduce_max 2=reduce_min 3=reduce_prod 4=asum 5=amax 6=amin"),
    (
        "scalar",
        "0=add_scalar 1=sub_scalar 2=mul_scalar 3=div_scalar 4=rdiv_scalar 5=rsub_scalar \
        6=max_scalar 13=scalar_min 14=set_scalar 17=remainder_scalar 18=fmod_scalar 31=pow \
        32=_powderivative 35=leakyrelu 36=leakyreluderivative 37=replace_nans 38=log_x 39=relu \
        40=relu6 41=step",
    ),
    (
        "scalar_bool",
        "0=equals_scalar 1=greaterthan_scalar 2=lessthan_scalar 3=eps_scalar \
        4=greaterthanorequal_scalar 6=notequals_scalar 7=and_scalar 8=or_scalar 9=xor_scalar \
        10=not_scalar 11=lessthanorequal_scalar",
    ),
    ("summary_stats", "0=var 1=std"),
    ("transform_any", "0=assign"),
    ("transform_bool", "1=isinf 2=isnan 3=isfinite 5=match_condition_transform 7=bool_not"),
    ("transform_float", "1=sqrt 3=rsqrt"),
    (
        "transform_same",
        "0=abs 1=sign 3=neg 4=round 5=timesoneminus 6=cube 7=oneminus 11=Reciprocal \
        12=square 17=ceil 18=floor",
    ),
    (
        "transform_strict",
        "4=_tanhderivative 5=hardtanhderivative 6=_sigmoidderivative \
        7=softsignderivative 8=tanderivative 9=seluderivative 10=hard_sigmoidderivative \
        11=rational_tanh_derivative 12=rectified_tanh_derivative 13=_swishderivative 19=stabilize \
        21=cubederivative 22=cos 23=exp 24=log 25=setrange 26=sigmoid 27=sin 28=softplus 29=tanh \
        30=acos 31=asin 32=atan 33=hardtanh 34=softsign 36=hard_sigmoid 37=rational_tanh \
        38=rectified_tanh 39=sinh 40=cosh 41=tan 42=selu 43=swish 44=log1p 45=erf 46=acosh 47=asinh \
        48=rint 49=logsigmoid 50=erfc 51=expm1 52=atanh 53=gelu 54=_geluderivative 55=precise_gelu \
        56=_precise_geluderivative 57=mish 58=_mishderivative",
    ),
];

/// That of `scalar 2`. One that no class has is called by its family and its number.
pub(super) fn name(numbered: &str) -> String {
    let (family, number) = numbered.split_once(' ').unwrap_or((numbered, ""));
    let names = FAMILIES.iter().filter(|(name, _)| *name == family).flat_map(|it| it.1.split(' '));
    let known = names.filter_map(|entry| entry.split_once('=')).find(|(own, _)| *own == number);
    known.map_or_else(|| format!("{family} op {number}"), |(_, name)| name.into())
}
