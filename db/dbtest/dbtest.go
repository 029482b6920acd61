// Package dbtest gives tests empty databases of both kinds.
package dbtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Each runs a test on a SQLite file and on PostgreSQL. source is what db.Open takes.
func Each(t *testing.T, test func(t *testing.T, source string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "drover.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres returns the URL of a schema that lasts as long as the test, on the server that DROVER_TEST_POSTGRES names.
func Postgres(t testing.TB) string {
	t.Helper()
	address, schema := server(t), newName()
	run(t, "create schema "+schema)
	t.Cleanup(func() { run(t, "drop schema "+schema+" cascade") })
	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

func newName() string { return "test_" + strings.ToLower(rand.Text()) }

func server(t testing.TB) *url.URL {
	t.Helper()
	named := os.Getenv("DROVER_TEST_POSTGRES")
	if named == "" {
		t.Skip("DROVER_TEST_POSTGRES does not name a PostgreSQL server; .ci/with-postgres starts one")
	}
	address, err := url.Parse(named)
	must(t, err)
	return address
}

func run(t testing.TB, statement string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	connection, err := pgx.Connect(ctx, server(t).String())
	must(t, err)
	defer connection.Close(ctx)
	_, err = connection.Exec(ctx, statement)
	must(t, err)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
