/* The frames of an exec. Each part is a fragment; one that starts with "+" continues a message. */
#include "fuzz.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/exec_stream.h"

void fuzz(const struct buffer *input)
{
    OWNED(exec_stream_done) struct exec_stream stream = {0};
    int exit_code = 0;

    for (size_t offset = 0; offset < input->length;) {
        OWNED(buffer_done) struct buffer fragment = {0};

        next_part(input, &offset, &fragment);

        const unsigned char *bytes = (const unsigned char *)buffer_text(&fragment);
        size_t skipped = bytes[0] == '+' ? 1 : 0;
        succeeds(
            exec_stream_feed(&stream, skipped == 0, bytes + skipped, fragment.length - skipped));
    }
    if (succeeds(exec_stream_exit_code(&stream, &exit_code)) && exit_code == 0)
        require(text_contains_one_of(buffer_text(&stream.status), CHOICES("Success", "\\u")),
                "only the server's word makes a check True");
}
