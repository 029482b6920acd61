// Package static holds the stylesheets, the scripts and the icons, embedded in the binary.
package static

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Prefix is the path under which the files are served.
const Prefix = "/static/"

// Drover's own stylesheets are served as one file, and so are its scripts. They are joined in the order of their
// names, and app.css and app.js must come first.
const (
	Stylesheet = "drover.css"
	Script     = "drover.js"
)

// Htmx is htmx with its extension for streams. They are one file because htmx starts as soon as it has loaded, and would
// pass over a page's stream for good if the extension came a moment later.
const Htmx = "htmx.js"

//go:embed *.css *.js *.svg third_party
var sources embed.FS

type file struct {
	content []byte
	version string
}

func newFile(content []byte) file {
	sum := sha256.Sum256(content)
	return file{content, hex.EncodeToString(sum[:5])}
}

var files = sync.OnceValue(func() map[string]file {
	joined := map[string]string{".css": Stylesheet, ".js": Script}
	found := map[string]file{}
	err := fs.WalkDir(sources, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := sources.ReadFile(name)
		if whole, ok := joined[path.Ext(name)]; ok && path.Dir(name) == "." {
			name, content = whole, append(found[whole].content, content...)
		}
		found[name] = newFile(content)
		return err
	})
	if err != nil {
		panic(err) // embedded files cannot fail to be read
	}
	found[Htmx] = newFile(slices.Concat(found["third_party/htmx.min.js"].content, []byte("\n"), found["third_party/hx-sse.min.js"].content))
	return found
})

// URL returns a file's address, which changes whenever the file does.
func URL(name string) string { return Prefix + name + "?v=" + files()[name].version }

// Serve answers a request for a file. Asked for by its current URL, a file may be cached for ever.
func Serve(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, Prefix)
	file, found := files()[name]
	if !found {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == file.version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(file.content))
}
