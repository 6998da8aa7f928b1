package stored

import (
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/flotilla-iac/flotilla/internal/store/bucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// maxSilence ends a request whose server has gone without a word.
const maxSilence = 5 * time.Minute

// Transport gives a transport that goes through the user's proxies.
func Transport(v settings.Values) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	Tune(transport, v)
	return transport
}

// Tune is Transport for an SDK that makes its own. Settings go before variables.
func Tune(transport *http.Transport, v settings.Values) {
	proxies := httpproxy.Config{
		HTTPProxy:  v.String("http_proxy", "HTTP_PROXY", "http_proxy"),
		HTTPSProxy: v.String("https_proxy", "HTTPS_PROXY", "https_proxy"),
		NoProxy:    v.String("no_proxy", "NO_PROXY", "no_proxy"),
	}
	choose := proxies.ProxyFunc()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return choose(r.URL) }
	transport.MaxIdleConnsPerHost = bucket.Connections
	transport.ResponseHeaderTimeout = maxSilence
}
