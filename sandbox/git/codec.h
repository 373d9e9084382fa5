/* SHA-1 and deflate, as git's formats use them. OpenSSL's SHA-1 is several times as fast as
 * libgit2's. One thread at a time uses a handle. */
#ifndef PD_SANDBOX_GIT_CODEC_H
#define PD_SANDBOX_GIT_CODEC_H

#include "sandbox/git/objects.h"

#define PD_ZLIB_START "\x78\x01"
#define PD_BASE85_DIGITS                                                                           \
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

typedef struct pd_sha1 pd_sha1;

pd_sha1 *pd_sha1_new(void);
void pd_sha1_add(pd_sha1 *sha1, const void *data, size_t length);
pd_oid pd_sha1_finish(pd_sha1 *sha1); /* and starts afresh */
void pd_sha1_free(pd_sha1 *sha1);
PD_DEFINE_AUTO(pd_sha1, pd_sha1_free)

typedef struct pd_deflater pd_deflater;

/* Writes one zlib stream to `out`, at one of zlib's levels from 0 to 9. */
pd_deflater *pd_deflater_at_level(int level, pd_sink out);

/* Writes deflate's blocks, with nothing around them. If `sample`, the start of the content, does
 * not shrink, the content is only wrapped, which is far faster. */
pd_deflater *pd_deflater_raw(pd_span sample, pd_sink out);

pd_status pd_deflater_add(pd_deflater *deflater, const void *data, size_t length, pd_error *err);
pd_status pd_deflater_finish(pd_deflater *deflater, pd_error *err);
void pd_deflater_free(pd_deflater *deflater);
PD_DEFINE_AUTO(pd_deflater, pd_deflater_free)

/* A whole zlib stream in one go. Patches hold these bytes, so they must stay as they are. */
pd_status pd_deflate(pd_span content, pd_sink out, pd_error *err);

/* As a raw deflater, for content that is in memory. It is libdeflate's, and about three times as
 * fast. */
typedef struct pd_squeezer pd_squeezer;

pd_squeezer *pd_squeezer_new(void);
pd_status pd_squeeze(pd_squeezer *squeezer, pd_span content, pd_sink out, pd_error *err);
/* The same blocks as a whole zlib stream. */
pd_status pd_squeeze_whole(pd_squeezer *squeezer, pd_span content, pd_sink out, pd_error *err);
void pd_squeezer_free(pd_squeezer *squeezer);

/* Each goes on from the sum so far; they start from 1 and 0. */
uint32_t pd_adler32(uint32_t sum, pd_span more);
uint32_t pd_crc32(uint32_t sum, pd_span more);

/* Writes what follows the last block of a zlib stream: the sum of its content. */
pd_status pd_zlib_end(uint32_t adler32, pd_sink out, pd_error *err);

/* Big-endian numbers of `bytes` bytes. */
uint64_t pd_number_get(const void *at, size_t bytes);
void pd_number_put(void *at, size_t bytes, uint64_t value);

/* Reads the variable-length number of pack offsets and of index version 4, and advances `from`. */
bool pd_varint_take(pd_span *from, uint64_t *out);

/* Splits off what comes before the next `mark`, which is dropped. False once `from` is empty. */
bool pd_span_split(pd_span *from, char mark, pd_span *out);

/* Advances `from` past `prefix`, if it starts with that. */
bool pd_span_skip(pd_span *from, const char *prefix);

#endif
