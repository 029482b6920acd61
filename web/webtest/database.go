package webtest

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"drover/db"
)

// migrated is an empty SQLite database with every migration applied. Copying it is much quicker than migrating.
var migrated = sync.OnceValues(func() ([]byte, error) {
	folder, err := os.MkdirTemp("", "drover")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "empty.db")
	store, err := db.Open(context.Background(), path)
	if err != nil {
		return nil, err
	}
	if err := store.Close(); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Clean(path))
})

// openStore opens an empty database of the test's own.
func (s *Server) openStore() *db.Store {
	s.t.Helper()
	content, err := migrated()
	s.must(err)
	path := filepath.Join(s.t.TempDir(), "drover.db")
	s.must(os.WriteFile(path, content, 0o600))
	store, err := db.Open(s.t.Context(), path)
	s.must(err)
	return store
}
