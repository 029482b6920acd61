package web

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"time"

	"drover/handlers"
	"drover/internal/inflight"
	"drover/views"
)

// answerLife is how long a form that is sent again gets its first answer. It is kept in memory alone, since it may hold
// a token's secret.
const answerLife = 10 * time.Minute

// actingOnce has a form that is sent twice, by a double click or a reload, act once and show the first result. Each page
// gets a key, which its forms send back in views.Once. A form that failed can be sent again.
func actingOnce() func(http.Handler) http.Handler {
	var answers inflight.Cache[*recording]
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isAPI(r) || handlers.IsHTMX(r) { // what htmx draws goes into a page that has a key already
				next.ServeHTTP(w, r)
				return
			}
			frame := views.FrameOf(r.Context())
			frame.FormKey = rand.Text()
			r = r.WithContext(views.WithFrame(r.Context(), frame))
			if r.Method == http.MethodPost {
				if err := handlers.ParseForm(r); err != nil {
					fail(w, r, err)
					return
				}
			}
			if r.PostForm.Get(views.OnceField) == "" {
				next.ServeHTTP(w, r)
				return
			}
			// A second click makes the browser drop the first request. That must run to its end all the same, and this
			// one must outlast it, since the router recycles a request's route.
			answer, _ := answers.Get(context.WithoutCancel(r.Context()), formID(r), nil, func(ctx context.Context) (*recording, time.Time, error) {
				answer := &recording{header: http.Header{}, status: http.StatusOK}
				next.ServeHTTP(answer, r.WithContext(ctx))
				if answer.status >= http.StatusBadRequest {
					return answer, time.Now(), nil
				}
				return answer, time.Now().Add(answerLife), nil
			})
			answer.replay(w)
		})
	}
}

// formID is the same for two requests only if one person has sent the same form of one page with the same entries.
func formID(r *http.Request) string {
	hash := sha256.New()
	fmt.Fprintln(hash, handlers.Actor(r), r.URL.RequestURI(), r.PostForm.Encode())
	if r.MultipartForm != nil {
		for _, file := range r.MultipartForm.File["file"] {
			fmt.Fprintln(hash, file.Filename, file.Size)
		}
	}
	return string(hash.Sum(nil))
}

// recording is an answer that can be sent more than once.
type recording struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (a *recording) Header() http.Header            { return a.header }
func (a *recording) WriteHeader(status int)         { a.status = status }
func (a *recording) Write(text []byte) (int, error) { return a.body.Write(text) }

func (a *recording) replay(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header.Clone())
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body.Bytes()) // a browser that has gone needs no answer
}
