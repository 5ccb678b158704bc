#include "evenkeel/kube/access.h"

#include "evenkeel/base/text.h"
#include "evenkeel/base/url.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>
#include <unistd.h>

DEFINE_OWNED(BIO, BIO_free)
DEFINE_OWNED(X509, X509_free)
DEFINE_OWNED(EVP_PKEY, EVP_PKEY_free)

void access_init(struct access *access, const struct kube_config *config,
                 const struct credentials *credentials)
{
    OWNED(url_done) struct url url = {0};

    error_free(url_parse(config->server, &url)); /* the endpoint has accepted it */

    bool tls = text_equal(url.scheme, "https");
    *access = (struct access){
        .tls = tls,
        .address = text_copy(url.host),
        .port = url.port,
        .name = text_copy(text_or(config->tls_server_name, url.host)),
        .prefix = text_copy_n(url.path, strlen(url.path) - (text_ends_with(url.path, "/") ? 1 : 0)),
        .proxy_url = text_copy(config->proxy_url),
        .skip_verify = config->skip_verify,
        .ca_pem = text_copy(config->ca_pem),
        .authorization = tls ? text_copy(credentials->authorization) : NULL,
        .certificate_pem = text_copy(credentials->certificate_pem),
        .key_pem = text_copy(credentials->key_pem),
    };
}

void access_done(struct access *access)
{
    free(access->address);
    free(access->name);
    free(access->prefix);
    free(access->proxy_url);
    free(access->ca_pem);
    free(access->authorization);
    free(access->certificate_pem);
    free(access->key_pem);
    *access = (struct access){0};
}

static void trust(SSL_CTX *tls, const char *pem)
{
    OWNED(BIO_free) BIO *input = must_allocate(BIO_new_mem_buf(pem, -1));

    for (X509 *certificate; (certificate = PEM_read_bio_X509(input, NULL, NULL, NULL));) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(tls), certificate);
        X509_free(certificate);
    }
}

static void present(SSL_CTX *tls, const char *certificate_pem, const char *key_pem)
{
    OWNED(BIO_free) BIO *chain = must_allocate(BIO_new_mem_buf(certificate_pem, -1));
    OWNED(BIO_free) BIO *key_input = must_allocate(BIO_new_mem_buf(key_pem, -1));
    OWNED(X509_free) X509 *leaf = PEM_read_bio_X509(chain, NULL, NULL, NULL);
    OWNED(EVP_PKEY_free) EVP_PKEY *key = PEM_read_bio_PrivateKey(key_input, NULL, NULL, "");

    SSL_CTX_use_certificate(tls, leaf);
    SSL_CTX_use_PrivateKey(tls, key);
    for (X509 *issuer; (issuer = PEM_read_bio_X509(chain, NULL, NULL, NULL));)
        SSL_CTX_add0_chain_cert(tls, issuer);
}

static int pass_verdict_on(int verdict, X509_STORE_CTX *chain)
{
    (void)chain;
    return verdict;
}

/* The whole verdict is given here, so that no callback of another library can soften it. */
static int verify_chain(X509_STORE_CTX *chain, void *context)
{
    const struct access *access = context;
    X509_VERIFY_PARAM *rules = X509_STORE_CTX_get0_param(chain);

    if (access->skip_verify)
        return 1;
    X509_STORE_CTX_set_verify_cb(chain, pass_verdict_on);
    X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);
    if (!X509_VERIFY_PARAM_set1_ip_asc(rules, access->name))
        X509_VERIFY_PARAM_set1_host(rules, access->name, 0);
    return X509_verify_cert(chain) == 1;
}

SSL_CTX *access_new_tls(const struct access *access)
{
    SSL_CTX *tls = must_allocate(SSL_CTX_new(TLS_client_method()));

    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(tls, verify_chain, (void *)access);
    if (access->ca_pem)
        trust(tls, access->ca_pem);
    else
        SSL_CTX_set_default_verify_paths(tls);
    if (access->certificate_pem && access->key_pem)
        present(tls, access->certificate_pem, access->key_pem);
    ERR_clear_error(); /* reading PEM to its end leaves one */
    return tls;
}
