package tickflake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// These tests are for answers that a sound server never gives. The module in integration/ tests against real ones.

// A fakeReplica counts up, unless it has a fault.
type fakeReplica struct {
	*httptest.Server
	last   atomic.Uint64
	layout atomic.Pointer[string]
	fault  atomic.Pointer[http.HandlerFunc]
}

func newFakeReplica(t *testing.T, first uint64) *fakeReplica {
	f := &fakeReplica{}
	f.last.Store(first)
	f.setLayout("snowflake")
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/layout" {
			fmt.Fprintf(w, `{"layout":%q}`, *f.layout.Load())
		} else if fault := f.fault.Load(); fault != nil {
			(*fault)(w, r)
		} else {
			f.answer(w, r)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *fakeReplica) answer(w http.ResponseWriter, r *http.Request) {
	count, _ := strconv.ParseUint(r.FormValue("count"), 10, 64)
	first := f.last.Add(count) - count + 1
	for i := range count {
		fmt.Fprintln(w, first+i)
	}
}

func (f *fakeReplica) setLayout(text string)           { f.layout.Store(&text) }
func (f *fakeReplica) setFault(fault http.HandlerFunc) { f.fault.Store(&fault) }

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/v1/layout")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func hanging(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func dial(t *testing.T, config ClientConfig, replicas ...*fakeReplica) *Client {
	t.Helper()
	for _, r := range replicas {
		config.Servers = append(config.Servers, r.URL)
	}
	config.Timeout, config.Logger = cmp.Or(config.Timeout, patience), quietLogger()
	var client *Client
	eventually(t, "a replica answers", func() bool {
		client, _ = Dial(context.Background(), config)
		return client != nil
	})
	t.Cleanup(func() { client.Close() })
	return client
}

func TestGoroutinesShareAClient(t *testing.T) {
	for maxAge, each := range map[time.Duration]int{0: 20_000, time.Nanosecond: 50} {
		client := dial(t, ClientConfig{MaxAge: maxAge}, newFakeReplica(t, 0), newFakeReplica(t, 1<<40))
		equal(t, "all were served", len(drawTogether(t, client, each)) >= 4*each, true)
	}
}

func TestClientUsesNothingOfABadAnswer(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		kind   Kind
	}{
		{200, "1\n", ErrService},
		{200, "1\n2", ErrService},
		{200, "1\n1\n", ErrService},
		{200, "1\n2\n3\n", ErrService},
		{200, "<html>", ErrService},
		{302, "", ErrService},
		{404, "not here", ErrService},
		{503, `{"kind":"LayoutEnded","transient":false,"detail":"ended"}`, ErrLayoutEnded},
		{503, `{"kind":"Temporary","transient":false,"detail":"of a later release"}`, ErrService},
	} {
		replica := newFakeReplica(t, 0)
		replica.setFault(answering(c.status, c.body))
		client := dial(t, ClientConfig{}, replica)
		wantKind(t, client.Fill(context.Background(), make([]ID, 2)), c.kind, false)
		replica.fault.Store(nil)
		eventually(t, "the client recovers", func() bool { return client.Fill(context.Background(), make([]ID, 2)) == nil })
	}
}

func TestClientFailsOver(t *testing.T) {
	for _, fault := range []http.HandlerFunc{answering(502, ""), answering(200, "junk"), hanging} {
		replicas := []*fakeReplica{newFakeReplica(t, 0), newFakeReplica(t, 1<<40)}
		client := dial(t, ClientConfig{Timeout: 2 * time.Second}, replicas...)
		failing := client.replicas.current
		replicas[failing].setFault(fault)
		eventually(t, "the other replica serves", func() bool {
			id, err := client.Next(context.Background())
			return err == nil && int(id>>40) != failing
		})
	}
}

func TestClientRetriesUntilItsTimeout(t *testing.T) {
	replica := newFakeReplica(t, 0)
	var calls atomic.Int64
	busy := answering(503, `{"kind":"NoFreeNode","transient":true,"detail":"all held"}`)
	replica.setFault(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) <= 3 {
			busy(w, r)
		} else {
			replica.answer(w, r)
		}
	})
	equal(t, "ID", next(t, dial(t, ClientConfig{}, replica)), 1)

	replica.setFault(busy)
	client := dial(t, ClientConfig{Timeout: 200 * time.Millisecond}, replica)
	eventually(t, "a call fails with the replica's error", func() bool {
		_, err := client.Next(context.Background())
		equal(t, err, errors.Is(err, ErrTemporary), true)
		return errors.Is(err, ErrNoFreeNode) && strings.Contains(err.Error(), "all held")
	})
}

func TestClientRefusesAReplicaThatComesBackWithAnotherLayout(t *testing.T) {
	replica := newFakeReplica(t, 0)
	client := dial(t, ClientConfig{MaxAge: time.Nanosecond}, replica)
	next(t, client)
	replica.setLayout("twitter")
	replica.CloseClientConnections()
	_, err := client.Next(context.Background())
	wantKind(t, err, ErrService, false)
}

func TestClientDropsOldIDsButNotValuesOfASequence(t *testing.T) {
	for sequence, want := range map[string]bool{"": false, "orders": true} {
		client := dial(t, ClientConfig{Sequence: sequence}, newFakeReplica(t, 100))
		client.receive(block{ids: []ID{1, 2, 3}, askedAt: time.Now().Add(-time.Second)})
		equal(t, "an old one was used", next(t, client) == 1, want)
	}
}

func TestAWaitingCallEndsWithItsContextOrItsClient(t *testing.T) {
	replica := newFakeReplica(t, 0)
	replica.setFault(hanging)
	client := dial(t, ClientConfig{}, replica)
	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	_, err := client.Next(ctx)
	equal(t, err, errors.Is(err, context.DeadlineExceeded), true)

	time.AfterFunc(10*time.Millisecond, func() { client.Close() })
	_, err = client.Next(context.Background())
	wantKind(t, err, ErrClosed, false)
}

func TestBadClientSettings(t *testing.T) {
	url, shard := newFakeReplica(t, 0).URL, uint64(1)
	socket := t.TempDir() + "/absent"
	for _, config := range []ClientConfig{
		{},
		{Servers: []string{strings.TrimPrefix(url, "http://")}},
		{Servers: []string{strings.Replace(url, "//", "//user:secret@", 1)}},
		{Servers: []string{"unix://user:secret@" + socket}},
		{Servers: []string{"unix://" + socket + "?token=secret"}},
		{Servers: []string{url + "/v1/id"}},
		{Servers: []string{url}, Token: "secret\n"},
		{Servers: []string{url}, Timeout: -1},
		{Servers: []string{url}, Shard: &shard},
	} {
		_, err := Dial(context.Background(), config)
		wantKind(t, err, ErrInvalidInput, false)
		equal(t, err, strings.Contains(err.Error(), "secret"), false)
	}
}
