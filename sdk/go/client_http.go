package tickflake

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	serverForms  = "write http://HOST:PORT, https://HOST:PORT or unix:///PATH"
	longestLine  = len("18446744073709551615\n")
	longestReply = 64 << 10 // of anything but IDs
)

var userOrOptions = regexp.MustCompile(`^[^/]+@|:.*@|\?`)

// A replica is one server of the service.
type replica struct {
	address   string // as the user gave it, which has no secret
	base      string // what goes before a path
	token     string
	transport *http.Transport
	isChecked atomic.Bool // its layout has been checked since the last new connection
	isFailing bool
}

func newReplica(address string, config ClientConfig) (*replica, *Error) {
	address = strings.TrimSpace(address)
	r := &replica{address: address, token: config.Token}
	socket, isUnix := strings.CutPrefix(address, "unix://")
	// Errors quote a socket's path, so one that looks as if it has a password or options is refused below.
	if isUnix && socket != "" && !userOrOptions.MatchString(socket) {
		r.base = "http://localhost"
	} else {
		// The error does not quote the URL, which may hold a password.
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" ||
			u.User != nil || u.RawQuery != "" || u.Fragment != "" || strings.Trim(u.Path, "/") != "" {
			return nil, invalid("a server's URL needs a scheme and a host, and takes no user, path or options; %s", serverForms)
		}
		r.base = u.Scheme + "://" + u.Host
	}
	dialer := net.Dialer{Timeout: config.Timeout}
	r.transport = &http.Transport{
		TLSClientConfig:     config.TLS.Clone(),
		TLSHandshakeTimeout: config.Timeout,
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			r.isChecked.Store(false)
			if isUnix {
				network, address = "unix", socket
			}
			return dialer.DialContext(ctx, network, address)
		},
	}
	return r, nil
}

func (r *replica) layout(ctx context.Context) (*Layout, *Error) {
	body, err := r.request(ctx, "/v1/layout", "application/json", longestReply)
	if err != nil {
		return nil, err
	}
	var reply struct{ Layout string }
	if json.Unmarshal(body, &reply) != nil || reply.Layout == "" {
		return nil, malformed()
	}
	layout, err := parseLayout(reply.Layout)
	if err != nil {
		return nil, permanent(ErrService, "its layout cannot be read (%v); upgrade this client", err.detail)
	}
	return layout, nil
}

// ids returns exactly count IDs, ascending.
func (r *replica) ids(ctx context.Context, path string, count int) ([]ID, *Error) {
	body, err := r.request(ctx, path+strconv.Itoa(count), "text/plain", count*longestLine+1)
	if err != nil {
		return nil, err
	}
	ids := make([]ID, count)
	for i := range ids {
		line, rest, isWhole := bytes.Cut(body, []byte("\n"))
		value, err := strconv.ParseUint(string(line), 10, 64)
		if err != nil || !isWhole || i > 0 && ID(value) <= ids[i-1] {
			return nil, malformed()
		}
		ids[i], body = ID(value), rest
	}
	if len(body) > 0 {
		return nil, malformed()
	}
	return ids, nil
}

// request returns at most limit bytes of a successful reply.
func (r *replica) request(ctx context.Context, path, accept string, limit int) ([]byte, *Error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.base+path, nil)
	if err != nil {
		return nil, invalid("%w; %s", err, serverForms)
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("Cache-Control", "no-cache, no-store") // A reply from a cache would repeat IDs.
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	// Unlike http.Client, the transport follows no redirect.
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response)
	}
	body := bytes.NewBuffer(make([]byte, 0, limit+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(response.Body, int64(limit))); err != nil {
		return nil, unreachable(err)
	}
	return body.Bytes(), nil
}

func unreachable(cause error) *Error {
	if errors.As(cause, new(*tls.CertificateVerificationError)) || errors.As(cause, new(tls.RecordHeaderError)) {
		return permanent(ErrService, "%w; check the URL's scheme, the certificate and the CA", cause)
	}
	return temporary(ErrService, time.Second, "%w; try again", cause)
}

// refusal returns the server's own error or, from a proxy, what the status suggests.
func refusal(response *http.Response) *Error {
	var problem struct {
		Kind      Kind
		Transient bool
		Detail    string
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	retryAfter := time.Duration(max(seconds, 1)) * time.Second
	status := response.StatusCode
	isProblem := json.NewDecoder(io.LimitReader(response.Body, longestReply)).Decode(&problem) == nil && problem.Kind != ""
	switch {
	case status == http.StatusUnauthorized:
		return permanent(ErrService, "it needs a token that it knows; set Token")
	case isProblem && problem.Transient:
		return temporary(problem.Kind.orService(), retryAfter, "%.1000s", problem.Detail)
	case isProblem:
		return permanent(problem.Kind.orService(), "%.1000s", problem.Detail)
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return temporary(ErrService, retryAfter, "HTTP status %d; try again", status)
	}
	return permanent(ErrService, "HTTP status %d; check that the URL names a tickflake server", status)
}

func malformed() *Error {
	return permanent(ErrService, "its answer is not what was asked for; check that the URL names a tickflake server")
}
