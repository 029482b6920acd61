// Package static holds the stylesheet, the scripts and the icons, embedded in the binary.
package static

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"strings"
	"sync"
)

// Prefix is the path under which the files are served.
const Prefix = "/static/"

//go:embed *.css *.js *.svg third_party
var files embed.FS

// versions maps each file to a hash of its content.
var versions = sync.OnceValue(func() map[string]string {
	found := map[string]string{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := files.ReadFile(name)
		sum := sha256.Sum256(data)
		found[name] = hex.EncodeToString(sum[:5])
		return err
	})
	if err != nil {
		panic(err) // embedded files cannot fail to be read
	}
	return found
})

// URL returns a file's address, which changes whenever the file does.
func URL(name string) string { return Prefix + name + "?v=" + versions()[name] }

// Serve answers a request for a file. Asked for by its current URL, a file may be cached for ever.
func Serve(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, Prefix)
	version, found := versions()[name]
	if !found {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, name)
}
