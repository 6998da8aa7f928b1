package provisioner

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"testing/iotest"

	"golang.org/x/net/proxy"
)

// dial opens a socket to an address, through the connection's proxy if it has one.
func (c connection) dial(ctx context.Context, address string) (net.Conn, error) {
	if c["proxy_host"] == "" {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	through := net.JoinHostPort(c["proxy_host"], c["proxy_port"])
	var socket net.Conn
	var err error
	switch scheme := cmp.Or(c["proxy_scheme"], "http"); scheme {
	case "socks5":
		var login *proxy.Auth
		if c["proxy_user_name"] != "" {
			login = &proxy.Auth{User: c["proxy_user_name"], Password: c["proxy_user_password"]}
		}
		socks, _ := proxy.SOCKS5("tcp", through, login, nil) // It never fails.
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	case "http":
		socket, err = new(net.Dialer).DialContext(ctx, "tcp", through)
	case "https":
		socket, err = new(tls.Dialer).DialContext(ctx, "tcp", through)
	default:
		err = fmt.Errorf("proxy_scheme is %q, and must be http, https or socks5", scheme)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	if err := c.tunnel(socket, address); err != nil {
		socket.Close()
		return nil, fmt.Errorf("the proxy %s: %w", through, err)
	}
	return socket, nil
}

// tunnel asks an HTTP proxy to connect a socket to an address.
func (c connection) tunnel(socket net.Conn, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := c["proxy_user_name"]; user != "" {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+c["proxy_user_password"])))
	}
	if err := request.Write(socket); err != nil {
		return err
	}
	// The host's greeting follows at once, and must stay in the socket.
	response, err := http.ReadResponse(bufio.NewReader(iotest.OneByteReader(socket)), request) //nolint:bodyclose // The body is the tunnel.
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return err
}
