#include "evenkeel/render/address.h"

#include "evenkeel/base/buffer.h"

#include <netdb.h>
#include <netinet/in.h>
#include <string.h>

DEFINE_OWNED(struct addrinfo, freeaddrinfo)

static bool is_link_local_ipv4(const unsigned char bytes[4])
{
    return bytes[0] == 169 && bytes[1] == 254;
}

static bool is_link_local_ipv6(const struct in6_addr *address)
{
    static const unsigned char nat64[12] = {0x00, 0x64, 0xff, 0x9b};
    static const unsigned char ec2_metadata[14] = {0xfd, 0x00, 0x0e, 0xc2};
    const unsigned char *bytes = address->s6_addr;

    if (IN6_IS_ADDR_V4MAPPED(address) || IN6_IS_ADDR_V4COMPAT(address) ||
        memcmp(bytes, nat64, sizeof nat64) == 0)
        return is_link_local_ipv4(bytes + 12);
    return IN6_IS_ADDR_LINKLOCAL(address) || memcmp(bytes, ec2_metadata, sizeof ec2_metadata) == 0;
}

bool address_is_link_local(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return is_link_local_ipv4(
            (const unsigned char *)&((const struct sockaddr_in *)address)->sin_addr);
    return address->sa_family == AF_INET6 &&
           is_link_local_ipv6(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

bool address_text_is_link_local(const char *host)
{
    OWNED(freeaddrinfo) struct addrinfo *found = NULL;

    return getaddrinfo(host, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) == 0 &&
           address_is_link_local(found->ai_addr);
}

struct error *address_refusal(const char *host)
{
    return error_new("%s is a link-local address, which is refused", host);
}

struct error *address_resolve(const char *host, char **addresses)
{
    OWNED(freeaddrinfo) struct addrinfo *found = NULL;
    OWNED(buffer_done) struct buffer joined = {0};

    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        found = NULL;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char text[NI_MAXHOST] = "";

        if (address_is_link_local(each->ai_addr))
            return address_refusal(host);
        getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST);
        buffer_add_text(&joined, joined.length > 0 ? "," : "");
        if (each->ai_family == AF_INET6)
            buffer_printf(&joined, "[%s]", text);
        else
            buffer_add_text(&joined, text);
    }
    *addresses = buffer_take(&joined);
    return NULL;
}
