#include "sandbox/git/codec.h"

#define OPENSSL_API_COMPAT 10101 /* as in base/digest.c */
#include <libdeflate.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    DEFAULT_MEMORY_LEVEL = 8,
    SAMPLE_BYTES = 4096,
    WORTH_SAMPLING_BYTES = 4 * SAMPLE_BYTES,
};

struct pd_sha1 {
    SHA_CTX context;
};

struct pd_deflater {
    z_stream stream;
    pd_sink out;
};

struct pd_squeezer {
    struct libdeflate_compressor *compressor;
};

/* These fail only for want of memory, and a wrong id would name the wrong content. */
static void must(bool worked)
{
    if (!worked) {
        (void)fputs("paddock: cannot compute SHA-1 or start zlib\n", stderr);
        abort();
    }
}

pd_sha1 *pd_sha1_new(void)
{
    pd_sha1 *sha1 = pd_alloc(sizeof *sha1);
    must(SHA1_Init(&sha1->context) == 1);
    return sha1;
}

void pd_sha1_add(pd_sha1 *sha1, const void *data, size_t length)
{
    must(SHA1_Update(&sha1->context, data, length) == 1);
}

pd_oid pd_sha1_finish(pd_sha1 *sha1)
{
    pd_oid id;
    must(SHA1_Final(id.bytes, &sha1->context) == 1 && SHA1_Init(&sha1->context) == 1);
    return id;
}

void pd_sha1_free(pd_sha1 *sha1)
{
    free(sha1);
}

static bool shrinks(pd_span sample)
{
    if (sample.length < WORTH_SAMPLING_BYTES) {
        return true;
    }
    unsigned char packed[SAMPLE_BYTES - SAMPLE_BYTES / 32];
    uLongf length = sizeof packed;
    const Bytef *middle = (const Bytef *)sample.data + sample.length / 2;
    return compress2(packed, &length, middle, SAMPLE_BYTES, Z_BEST_SPEED) == Z_OK;
}

static int level_for(pd_span sample)
{
    return shrinks(sample) ? Z_BEST_SPEED : Z_NO_COMPRESSION;
}

/* With negative `window_bits`, zlib writes no header and no sum. */
static pd_deflater *deflater_new(int level, int window_bits, pd_sink out)
{
    pd_deflater *deflater = pd_alloc(sizeof *deflater);
    deflater->out = out;
    must(deflateInit2(&deflater->stream, level, Z_DEFLATED, window_bits, DEFAULT_MEMORY_LEVEL,
                      Z_DEFAULT_STRATEGY) == Z_OK);
    return deflater;
}

pd_deflater *pd_deflater_at_level(int level, pd_sink out)
{
    return deflater_new(level, MAX_WBITS, out);
}

pd_deflater *pd_deflater_raw(pd_span sample, pd_sink out)
{
    return deflater_new(level_for(sample), -MAX_WBITS, out);
}

static pd_status pump(pd_deflater *deflater, int flush, pd_error *err)
{
    unsigned char chunk[PD_CHUNK_BYTES];
    z_stream *stream = &deflater->stream;
    size_t length = sizeof chunk;
    while (length == sizeof chunk) {
        stream->next_out = chunk;
        stream->avail_out = sizeof chunk;
        (void)deflate(stream, flush);
        length = sizeof chunk - stream->avail_out;
        stream->next_out = NULL;
        PD_TRY(pd_sink_write(deflater->out, chunk, length, err));
    }
    return PD_OK;
}

pd_status pd_deflater_add(pd_deflater *deflater, const void *data, size_t length, pd_error *err)
{
    for (size_t done = 0; done < length; done += PD_GIB) {
        deflater->stream.next_in = (const Bytef *)data + done;
        deflater->stream.avail_in = (uInt)PD_MIN(length - done, PD_GIB);
        PD_TRY(pump(deflater, Z_NO_FLUSH, err));
    }
    return PD_OK;
}

pd_status pd_deflater_finish(pd_deflater *deflater, pd_error *err)
{
    return pump(deflater, Z_FINISH, err);
}

void pd_deflater_free(pd_deflater *deflater)
{
    if (deflater != NULL) {
        (void)deflateEnd(&deflater->stream);
        free(deflater);
    }
}

pd_status pd_deflate(pd_span content, pd_sink out, pd_error *err)
{
    PD_AUTO(pd_deflater) *deflater = pd_deflater_at_level(level_for(content), out);
    PD_TRY(pd_deflater_add(deflater, content.data, content.length, err));
    return pd_deflater_finish(deflater, err);
}

pd_squeezer *pd_squeezer_new(void)
{
    return pd_alloc(sizeof(pd_squeezer));
}

pd_status pd_squeeze(pd_squeezer *squeezer, pd_span content, pd_sink out, pd_error *err)
{
    if (squeezer->compressor == NULL) {
        squeezer->compressor = libdeflate_alloc_compressor(1);
        must(squeezer->compressor != NULL);
    }
    size_t room = libdeflate_deflate_compress_bound(squeezer->compressor, content.length);
    PD_AUTO(char) *blocks = pd_realloc(NULL, room);
    size_t length = libdeflate_deflate_compress(squeezer->compressor, content.data, content.length,
                                                blocks, room);
    must(length > 0);
    return pd_sink_write(out, blocks, length, err);
}

pd_status pd_squeeze_whole(pd_squeezer *squeezer, pd_span content, pd_sink out, pd_error *err)
{
    PD_TRY(pd_sink_write(out, PD_ZLIB_START, sizeof PD_ZLIB_START - 1, err));
    PD_TRY(pd_squeeze(squeezer, content, out, err));
    return pd_zlib_end(pd_adler32(1, content), out, err);
}

void pd_squeezer_free(pd_squeezer *squeezer)
{
    if (squeezer != NULL) {
        libdeflate_free_compressor(squeezer->compressor);
        free(squeezer);
    }
}

/* Given NULL, libdeflate starts afresh. */
uint32_t pd_adler32(uint32_t sum, pd_span more)
{
    return more.length > 0 ? libdeflate_adler32(sum, more.data, more.length) : sum;
}

uint32_t pd_crc32(uint32_t sum, pd_span more)
{
    return more.length > 0 ? libdeflate_crc32(sum, more.data, more.length) : sum;
}

pd_status pd_zlib_end(uint32_t adler32, pd_sink out, pd_error *err)
{
    char bytes[sizeof adler32];
    pd_number_put(bytes, sizeof bytes, adler32);
    return pd_sink_write(out, bytes, sizeof bytes, err);
}

uint64_t pd_number_get(const void *at, size_t bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; i++) {
        value = value << 8 | ((const unsigned char *)at)[i];
    }
    return value;
}

void pd_number_put(void *at, size_t bytes, uint64_t value)
{
    for (size_t i = bytes; i-- > 0; value >>= 8) {
        ((unsigned char *)at)[i] = (unsigned char)value;
    }
}

bool pd_varint_take(pd_span *from, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < PD_MIN(from->length, 8); i++) {
        unsigned char byte = (unsigned char)from->data[i];
        value |= byte & 0x7fU;
        if (byte < 0x80) {
            *from = (pd_span){from->data + i + 1, from->length - i - 1};
            *out = value;
            return true;
        }
        value = (value + 1) << 7;
    }
    return false;
}

bool pd_span_split(pd_span *from, char mark, pd_span *out)
{
    if (from->length == 0) {
        return false;
    }
    const char *end = memchr(from->data, mark, from->length);
    *out = (pd_span){from->data, end != NULL ? (size_t)(end - from->data) : from->length};
    size_t taken = out->length + (end != NULL ? 1 : 0);
    *from = (pd_span){from->data + taken, from->length - taken};
    return true;
}

bool pd_span_skip(pd_span *from, const char *prefix)
{
    size_t length = strlen(prefix);
    if (from->length < length || memcmp(from->data, prefix, length) != 0) {
        return false;
    }
    *from = (pd_span){from->data + length, from->length - length};
    return true;
}
