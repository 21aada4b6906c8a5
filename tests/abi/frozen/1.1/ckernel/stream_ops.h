/*
 * The ops of a model whose residual is several streams. A row of e columns is then s runs of d, one for
 * each stream. <ckernel/ops.h> has the notation and the precision. Loops: t. Since ABI 1.1.
 */
#ifndef CKERNEL_STREAM_OPS_H
#define CKERNEL_STREAM_OPS_H

/*
 * "stream_norm": "rmsnorm" for each run of `width` columns of input[t,e], where gamma[e] has a gain for
 * every column.
 */
enum { CK_STREAM_NORM_INPUT, CK_STREAM_NORM_OUT, CK_STREAM_NORM_GAMMA };
enum { CK_STREAM_NORM_EPS, CK_STREAM_NORM_WIDTH };

/* "mix_streams": out[t,d] = the mean over s of streams[t,s,d] * sigmoid(gates[t,s,d]). */
enum { CK_MIX_STREAMS_STREAMS, CK_MIX_STREAMS_GATES, CK_MIX_STREAMS_OUT };

/*
 * "add_to_streams": out[t,s,d] = streams?[t,s,d] + input[t,d] * 2 * sigmoid(gates?[t,s] / streams), where
 * the divisor is their number. With neither optional argument, each stream is a copy of the input.
 */
enum { CK_ADD_TO_STREAMS_INPUT, CK_ADD_TO_STREAMS_OUT, CK_ADD_TO_STREAMS_STREAMS, CK_ADD_TO_STREAMS_GATES };

/*
 * "match_streams": out[t,s,d] = value[t,d] * sigmoid(sign(m) * sqrt(max(|m|, 1e-6))), where m is the sum over
 * d of keys[t,s,d] * queries[t,s,d], divided by the root of the number of its terms. The sign of 0 is 0.
 */
enum { CK_MATCH_STREAMS_KEYS, CK_MATCH_STREAMS_QUERIES, CK_MATCH_STREAMS_VALUE, CK_MATCH_STREAMS_OUT };

#endif
