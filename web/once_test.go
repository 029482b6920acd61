package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/access"
)

func TestAFormActsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		acts := 0
		handler := actingOnce()(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			if acts++; r.Context().Err() != nil || r.PostForm.Has("refuse") {
				w.WriteHeader(http.StatusConflict)
			}
			fmt.Fprint(w, acts)
		}))
		send := func(ctx context.Context, who, form string) string {
			r := httptest.NewRequestWithContext(access.NewContext(ctx, access.Actor{Name: who}), http.MethodPost, "/act", strings.NewReader(form))
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, r)
			return fmt.Sprint(w.Code, " ", w.Body)
		}

		// The second click of two makes the browser drop the first, which is still at work.
		first, drop := context.WithCancel(t.Context())
		go send(first, "a", "once=page")
		synctest.Wait()
		drop()
		for _, c := range []struct{ name, who, form, want string }{
			{"a second click", "a", "once=page", "200 1"},
			{"a reload", "a", "once=page", "200 1"},
			{"another page", "a", "once=other", "200 2"},
			{"other entries", "a", "once=page&size=2", "200 3"},
			{"another person", "b", "once=page", "200 4"},
			{"a refusal", "a", "once=page&refuse", "409 5"},
			{"a try after a refusal", "a", "once=page&refuse", "409 6"},
			{"no key", "a", "", "200 7"},
			{"no key again", "a", "", "200 8"},
		} {
			if got := send(t.Context(), c.who, c.form); got != c.want {
				t.Errorf("%s: got %s, want %s", c.name, got, c.want)
			}
		}
	})
}
