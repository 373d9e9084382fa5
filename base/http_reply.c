#include <string.h>

#include "base/headers.h"
#include "base/http_curl.h"

static pd_status not_http(pd_http_reply *reply, pd_error *err)
{
    reply->fault = PD_HTTP_BROKEN;
    return pd_error_set(err, PD_ERR_IO, "the reply is not HTTP");
}

static pd_status read_status(pd_http_reply *reply, const char *line, pd_error *err)
{
    const char *code = line + strcspn(line, " ");
    if (!pd_starts_with(line, "HTTP/") || *code == '\0' || strspn(code + 1, "0123456789") != 3) {
        return not_http(reply, err);
    }
    reply->status = (int)strtol(code, NULL, 10);
    pd_strings_cleanup(&reply->headers);
    return PD_OK;
}

pd_status pd_http_reply_add_line(pd_http_reply *reply, pd_span line, pd_error *err)
{
    if (line.length > 0 && memchr(line.data, '\0', line.length) != NULL) {
        return not_http(reply, err);
    }
    while (line.length > 0 && strchr(" \t\r\n", line.data[line.length - 1]) != NULL) {
        line.length--;
    }
    PD_AUTO(char) *text = pd_strndup(line.data, line.length);
    if (reply->status == 0 || pd_starts_with(text, "HTTP/")) {
        return read_status(reply, text, err);
    }
    if (text[0] != '\0') {
        pd_strings_adopt(&reply->headers, PD_TAKE(text));
    }
    return PD_OK;
}

const char *pd_http_header(const pd_http_reply *reply, const char *name)
{
    return pd_headers_get(&reply->headers, name);
}

int64_t pd_http_date(const char *text)
{
    pd_error absent;
    return text != NULL && pd_libcurl_load(&absent) == PD_OK ? curl_getdate(text, NULL) : -1;
}

void pd_http_reply_cleanup(pd_http_reply *reply)
{
    pd_strings_cleanup(&reply->headers);
    pd_buffer_cleanup(&reply->body);
    *reply = (pd_http_reply){.body = reply->body};
}
