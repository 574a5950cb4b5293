package integration_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"tickflake"
	"tickflake/integration/lab"
)

func TestDatabases(t *testing.T) {
	for kind, ownTests := range map[string]map[string]func(site){
		"postgres": {"unsafe settings": refusesUnsafePostgres, "open transaction": refusesAnOpenTransaction, "pgx": worksInEveryModeOfPgx},
		"mysql":    {"unsafe settings": refusesUnsafeMySQL},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			url := databaseURL(t, kind)
			run := func(t *testing.T, tests map[string]func(site), isParallel bool) {
				for name, test := range tests {
					t.Run(name, func(t *testing.T) {
						if isParallel {
							t.Parallel()
						}
						test(newSite(t, url))
					})
				}
			}
			// The first needs an empty database, and the next change the whole server.
			run(t, map[string]func(site){"first use": createsTheTable}, false)
			run(t, ownTests, false)
			run(t, map[string]func(site){
				"init":           initChecksWhatExists,
				"bad records":    explainsBadRecords,
				"login":          explainsABadLogin,
				"ID column":      storesIDs,
				"crowd":          givesEachOfACrowdItsOwnNumber,
				"number taken":   leavesANumberThatWasTaken,
				"with Rust":      sharesANamespaceWithRust,
				"issue":          issueSharesOneNumberWithRust,
				"issue, shifted": issueShiftsItsClock,
				"gaps and moves": followsReservationsAndMoves,
				"rollback":       outlivesARollback,
				"old snapshots":  seesPastOldSnapshots,
				"leaked work":    leavesLeakedWorkAlone,
				"pool defaults":  worksWithAnyTransactionDefaults,
				"password":       hidesAMisplacedPassword,
				"starved pool":   failsOnAStarvedPool,
				"outage":         ridesOutAnOutage,
				"lost write":     fencesAfterALostWrite,
			}, true)
		})
	}
}

func createsTheTable(s site) {
	s.refuses(s.db, tickflake.Config{}, tickflake.ErrNamespace, false, "tickflake.Init")
	results := make(chan error)
	for range 4 {
		go func() { results <- tickflake.Init(s.Context(), s.db, tickflake.InitConfig{Namespace: s.namespace}) }()
	}
	lab.Must(s, errors.Join(<-results, <-results, <-results, <-results))
	next(s.T, s.open(s.db, tickflake.Config{}))
}

func initChecksWhatExists(s site) {
	twitter := tickflake.MustParseLayout("twitter")
	config := tickflake.InitConfig{Layout: twitter, Nodes: "4-9", Window: time.Minute}
	s.init(config)
	created := s.record("namespace")
	s.init(config)
	s.init(tickflake.InitConfig{})
	s.rust("init", "--layout", "twitter", "--nodes", "4-9", "--window", "1m")
	for _, other := range []tickflake.InitConfig{{Layout: tickflake.MustParseLayout("discord")}, {Nodes: "4-8"}, {Window: time.Hour}} {
		other.Namespace = s.namespace
		lab.Must(s, mismatch(tickflake.Init(s.Context(), s.db, other), tickflake.ErrNamespace, false, s.namespace))
	}
	lab.Must(s, unless(s.record("namespace") == created, "the record changed"))
	s.refuses(s.db, tickflake.Config{Layout: tickflake.MustParseLayout("discord")}, tickflake.ErrNamespace, false, "could collide")

	idAt := func(wait time.Duration) tickflake.ID {
		first, _, err := twitter.IDRange(time.Now().Add(wait), time.Now().Add(time.Hour))
		lab.Must(s, err)
		return first
	}
	err := tickflake.Init(s.Context(), s.db, tickflake.InitConfig{Namespace: s.namespace, Above: idAt(30 * time.Minute)})
	lab.Must(s, mismatch(err, tickflake.ErrInvalidInput, false, "would sort below"))
	old := idAt(time.Second)
	s.init(tickflake.InitConfig{Above: old})
	lab.Must(s, unless(next(s.T, s.open(s.db, tickflake.Config{})) > old, "an ID is below the old one"))
}

func explainsBadRecords(s site) {
	s.init(tickflake.InitConfig{Nodes: "0"})
	s.open(s.db, tickflake.Config{}).Close()
	for _, name := range []string{"node-0", "namespace"} {
		for text, advice := range map[string]string{`{"format":2}`: "upgrade", `{"format":1,"bou`: "damaged"} {
			s.setRecord(name, text)
			s.refuses(s.db, tickflake.Config{}, tickflake.ErrCorrupt, false, advice)
			lab.Must(s, unless(s.record(name) == text, "the record was overwritten"))
		}
	}
}

func explainsABadLogin(s site) {
	stranger := s.withURL(func(u *url.URL) { u.User = url.UserPassword("stranger", "secret") })
	_, err := s.tryOpen(stranger, tickflake.Config{})
	lab.Must(s, mismatch(err, tickflake.ErrStore, false, "check the login"))
	lab.Must(s, unless(!strings.Contains(err.Error(), "secret"), "the error has the password"))
	s.refuses(s.withURL(func(u *url.URL) { u.Path = "/absent" }), tickflake.Config{}, tickflake.ErrStore, false, "absent")

	unreachable, proxy := s.throughProxy()
	proxy.listener.Close()
	s.refuses(unreachable, tickflake.Config{}, tickflake.ErrStore, true, "try again")
}

func storesIDs(s site) {
	s.exec("CREATE TABLE " + s.namespace + " (id BIGINT PRIMARY KEY, parent BIGINT)")
	insert := "INSERT INTO " + s.namespace + " VALUES (?, ?)"
	if s.isPostgres() {
		insert = strings.Replace(insert, "?, ?", "$1, $2", 1)
	}
	const largest = tickflake.ID(1<<63 - 1)
	_, err := s.db.ExecContext(s.Context(), insert, largest, (*tickflake.ID)(nil))
	lab.Must(s, err)
	_, err = s.db.ExecContext(s.Context(), insert, largest+1, nil)
	lab.Must(s, unless(err != nil, "an ID past BIGINT was stored"))
	var id tickflake.ID
	var parent sql.Null[tickflake.ID]
	lab.Must(s, s.db.QueryRowContext(s.Context(), "SELECT id, parent FROM "+s.namespace).Scan(&id, &parent))
	lab.Must(s, unless(id == largest && !parent.Valid, fmt.Sprint(id, parent)))
}

func givesEachOfACrowdItsOwnNumber(s site) {
	const crowd = 6
	s.init(tickflake.InitConfig{Nodes: fmt.Sprint("1-", crowd)})
	// The first round races to insert records, and the second to update them.
	for range 2 {
		generators, errs := make([]*tickflake.Generator, crowd), make([]error, crowd)
		var group sync.WaitGroup
		for i := range crowd {
			group.Go(func() { generators[i], errs[i] = s.tryOpen(s.db, tickflake.Config{ClaimWait: patience}) })
		}
		group.Wait()
		lab.Must(s, errors.Join(errs...))
		nodes := map[uint64]bool{}
		for _, g := range generators {
			nodes[g.Layout().Decode(next(s.T, g)).Node] = true
			g.Close()
		}
		lab.Must(s, unless(len(nodes) == crowd, "two generators have one node number"))
	}
}

func leavesANumberThatWasTaken(s site) {
	s.init(tickflake.InitConfig{Nodes: "0", Window: 500 * time.Millisecond})
	g := s.open(s.db, tickflake.Config{})
	const theirs = `{"format":1,"bound":2000000000000,"holder":{"host":"other","pid":1},"written_ms":0,"nonce":"0"}`
	s.setRecord("node-0", theirs)
	eventually(s.T, func() error { return mismatch(g.Ready(), tickflake.ErrNoFreeNode, true, "other") })
	lab.Must(s, g.Close())
	lab.Must(s, unless(s.record("node-0") == theirs, "their record was overwritten"))
}

// awaitRenewal returns once another connection can see a new write to the record.
func (s site) awaitRenewal() {
	s.Helper()
	before := s.record("node-0")
	eventually(s.T, func() error { return unless(s.record("node-0") != before, "no renewal") })
}

func outlivesARollback(s site) {
	s.init(tickflake.InitConfig{Nodes: "0", Window: time.Second})
	db := lab.Open(s, s.url)
	db.SetMaxOpenConns(2)
	tx, err := db.BeginTx(s.Context(), &sql.TxOptions{ReadOnly: true})
	lab.Must(s, err)
	g := s.open(db, tickflake.Config{})
	s.awaitRenewal()
	used := next(s.T, g)
	lab.Must(s, tx.Rollback())
	// With its pool gone it cannot release, like a process that was killed.
	db.Close()
	lab.Must(s, unless(next(s.T, s.open(s.db, tickflake.Config{})) > used, "a successor went below a used ID"))
}

func failsOnAStarvedPool(s site) {
	s.init(tickflake.InitConfig{Nodes: "0", Window: 500 * time.Millisecond})
	db := lab.Open(s, s.url)
	db.SetMaxOpenConns(1)
	g := s.open(db, tickflake.Config{})
	before := next(s.T, g)
	only, err := db.Conn(s.Context())
	lab.Must(s, err)
	eventually(s.T, func() error {
		_, err := g.Next(s.Context())
		return mismatch(err, tickflake.ErrStore, true, "connections of the pool are in use")
	})
	only.Close()
	lab.Must(s, unless(next(s.T, g) > before, "IDs went down"))
}

func ridesOutAnOutage(s site) {
	s.init(tickflake.InitConfig{Nodes: "0", Window: 500 * time.Millisecond})
	db, proxy := s.throughProxy()
	g := s.open(db, tickflake.Config{})
	before := next(s.T, g)
	proxy.isSilent.Store(true)
	eventually(s.T, func() error {
		_, err := g.Next(s.Context())
		return mismatch(err, tickflake.ErrStore, true, "try again")
	})
	lab.Must(s, unless(g.Ready() != nil, "it is ready with no window"))

	ctx, cancel := context.WithTimeout(s.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := tickflake.Open(ctx, db, tickflake.Config{Namespace: s.namespace})
	lab.Must(s, unless(errors.Is(err, context.DeadlineExceeded), fmt.Sprint("Open gave ", err)))

	proxy.isSilent.Store(false)
	eventually(s.T, g.Ready)
	lab.Must(s, unless(next(s.T, g) > before, "IDs went down"))
}

func fencesAfterALostWrite(s site) {
	s.init(tickflake.InitConfig{Nodes: "0", Window: time.Second, MaxSkew: 500 * time.Millisecond})
	g := s.open(s.db, tickflake.Config{})
	used := next(s.T, g)
	s.exec("DELETE FROM tickflake_records" + s.row("node-0"))
	eventually(s.T, func() error { return unless(strings.Contains(s.record("namespace"), `"fenced":true`), "no fence") })
	g.Close()
	// Rust reads the fence that Go wrote.
	id, err := tickflake.ParseID(strings.TrimSpace(s.rust("new", "--claim-wait", "1m")))
	lab.Must(s, err)
	lab.Must(s, unless(g.Layout().Decode(id).Time.Sub(g.Layout().Decode(used).Time) > 2*time.Second, "an ID is below the floor"))
}

func refusesUnsafePostgres(s site) {
	s.init(tickflake.InitConfig{})
	s.exec("ALTER TABLE tickflake_records SET UNLOGGED")
	defer s.exec("ALTER TABLE tickflake_records SET LOGGED")
	s.refuses(s.db, tickflake.Config{}, tickflake.ErrStore, false, "unlogged")
	s.refuses(s.db, tickflake.Config{AcceptLoss: []string{"all"}}, tickflake.ErrInvalidInput, false, "unlogged")
	s.open(s.db, tickflake.Config{AcceptLoss: []string{"unlogged"}}).Close()
}

func refusesUnsafeMySQL(s site) {
	s.init(tickflake.InitConfig{})
	s.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 2")
	s.refuses(s.db, tickflake.Config{}, tickflake.ErrStore, false, "innodb_flush_log_at_trx_commit")
	s.open(s.db, tickflake.Config{AcceptLoss: []string{"innodb_flush_log_at_trx_commit"}}).Close()
	s.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 1")

	// A replica takes writes from a privileged user, which its primary never sees.
	s.exec("SET GLOBAL read_only = 1")
	defer s.exec("SET GLOBAL read_only = 0")
	s.refuses(s.db, tickflake.Config{}, tickflake.ErrStore, true, "connect to the primary")
}
