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
	server := os.Getenv("DROVER_TEST_POSTGRES")
	if server == "" {
		t.Skip("DROVER_TEST_POSTGRES does not name a PostgreSQL server; .ci/with-postgres starts one")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	run := func(statement string) {
		ctx := context.WithoutCancel(t.Context())
		connection, err := pgx.Connect(ctx, server)
		if err != nil {
			t.Fatal(err)
		}
		defer connection.Close(ctx)
		if _, err := connection.Exec(ctx, statement); err != nil {
			t.Fatal(err)
		}
	}
	schema := "test_" + strings.ToLower(rand.Text())
	run("create schema " + schema)
	t.Cleanup(func() { run("drop schema " + schema + " cascade") })
	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}
