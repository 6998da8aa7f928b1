// Package connect connects to a fleet's NATS and etcd as the settings say.
package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Server is how to reach NATS or etcd, and who we are to it.
type Server struct {
	// name is "nats" or "etcd", as in the names of the settings.
	name string
	// Addresses is a list with commas between.
	Addresses    string
	User         string
	PasswordFile string
	CA           string
	Cert         string
	Key          string
	// password has no flag, since other users can read a command line.
	password string
}

// Variable is the name of the environment variable that goes with a flag.
func Variable(flagName string) string {
	return "FLOTILLA_" + strings.ToUpper(strings.ReplaceAll(flagName, "-", "_"))
}

// StringSetting adds a flag that takes its value from its variable unless given.
// The value is not shown as a default in the help, since it may be a secret.
func StringSetting(fs *flag.FlagSet, getenv func(string) string, p *string, name, usage string) {
	fs.StringVar(p, name, "", usage+" ($"+Variable(name)+")")
	*p = getenv(Variable(name))
}

// InsecureSetting adds -insecure.
func InsecureSetting(fs *flag.FlagSet, getenv func(string) string, p *bool) {
	fs.BoolVar(p, "insecure", false, "Allow servers beyond loopback without TLS and credentials ($FLOTILLA_INSECURE)")
	*p = slices.Contains([]string{"1", "true"}, strings.ToLower(getenv("FLOTILLA_INSECURE")))
}

func (s *Server) addFlags(fs *flag.FlagSet, getenv func(string) string, name, title, address, usage string) {
	s.name, s.password = name, getenv(Variable(name+"-password"))
	StringSetting(fs, getenv, &s.Addresses, name+"-"+address, usage)
	StringSetting(fs, getenv, &s.User, name+"-user", "The `name` of the "+title+" user")
	StringSetting(fs, getenv, &s.PasswordFile, name+"-password-file", "A `file` with that user's password, if $"+Variable(name+"-password")+" is not set")
	StringSetting(fs, getenv, &s.CA, name+"-ca", "A `file` with the authority that signed "+title+"'s certificate")
	StringSetting(fs, getenv, &s.Cert, name+"-cert", "A `file` with a client certificate for "+title)
	StringSetting(fs, getenv, &s.Key, name+"-key", "A `file` with that certificate's key")
}

// access is a Server with its files read.
type access struct {
	// urls have no credentials in them, so they can be shown.
	urls           []string
	user, password string
	tls            *tls.Config
}

func (s *Server) access(plainScheme, tlsScheme string, insecure bool) (a access, err error) {
	a.user, a.password = s.User, s.password
	if s.PasswordFile != "" && a.password == "" {
		text, err := os.ReadFile(s.PasswordFile)
		if err != nil {
			return a, fmt.Errorf("reading the %s password: %w", s.name, err)
		}
		a.password = strings.TrimSpace(string(text))
	}
	secure, remote := s.CA != "" || s.Cert != "", ""
	for address := range strings.SplitSeq(s.Addresses, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = plainScheme + "://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.Hostname() == "" {
			return a, fmt.Errorf("an address of %s is not of the form %s://host:port", s.name, plainScheme)
		}
		if password, ok := u.User.Password(); ok {
			a.user, a.password = u.User.Username(), password
		} else if u.User != nil {
			a.user = u.User.Username()
		}
		u.User = nil
		secure = secure || u.Scheme == tlsScheme
		if ip := net.ParseIP(u.Hostname()); u.Hostname() != "localhost" && !ip.IsLoopback() {
			remote = u.Host
		}
		a.urls = append(a.urls, u.String())
	}
	if secure {
		if a.tls, err = s.tlsConfig(); err != nil {
			return a, err
		}
		for i, u := range a.urls {
			a.urls[i] = strings.Replace(u, plainScheme+"://", tlsScheme+"://", 1)
		}
	}
	if known := a.user != "" && a.password != "" || s.Cert != ""; remote != "" && !insecure && (!secure || !known) {
		return a, fmt.Errorf("%s at %s is not on loopback, so it needs TLS and credentials: set %s, %s and %s, or pass -insecure",
			s.name, remote, Variable(s.name+"-ca"), Variable(s.name+"-user"), Variable(s.name+"-password"))
	}
	return a, nil
}

func (s *Server) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA != "" {
		pem, err := os.ReadFile(s.CA)
		if config.RootCAs = x509.NewCertPool(); err == nil && !config.RootCAs.AppendCertsFromPEM(pem) {
			err = errors.New(s.CA + " holds no PEM certificate")
		}
		if err != nil {
			return nil, fmt.Errorf("reading the %s authority: %w", s.name, err)
		}
	}
	if s.Cert != "" {
		cert, err := tls.LoadX509KeyPair(s.Cert, s.Key)
		if err != nil {
			return nil, fmt.Errorf("reading the %s client certificate: %w", s.name, err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

// WithoutCredentials returns an environment for child processes: without the
// settings that lead to the fleet or open its state.
func WithoutCredentials(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return slices.ContainsFunc([]string{"FLOTILLA_NATS_", "FLOTILLA_ETCD_", "FLOTILLA_STATE_KEY", "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}
