package web_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"drover/web"
	"drover/web/webtest"
)

var guarded = webtest.Options{Configure: webtest.SignInRequired}

// ask sends a request straight to the handler, with headers given as pairs, and follows no redirect.
func ask(s *webtest.Server, method, target string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	if strings.HasPrefix(target, "/") {
		target = s.URL + target
	}
	request := httptest.NewRequest(method, target, body)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer := httptest.NewRecorder()
	s.Handler.ServeHTTP(answer, request)
	return answer
}

func signIn(s *webtest.Server, token, next string) *httptest.ResponseRecorder {
	form := url.Values{"token": {token}, "next": {next}}.Encode()
	return ask(s, http.MethodPost, "/sign-in", strings.NewReader(form), "Content-Type", "application/x-www-form-urlencoded")
}

func cookieOf(t *testing.T, answer *httptest.ResponseRecorder) *http.Cookie {
	t.Helper()
	cookie, err := http.ParseSetCookie(answer.Header().Get("Set-Cookie"))
	if err != nil {
		t.Fatalf("status %d with no cookie: %v", answer.Code, err)
	}
	return cookie
}

func statusWith(s *webtest.Server, cookie *http.Cookie) int {
	return ask(s, http.MethodGet, "/plans", nil, "Cookie", cookie.Name+"="+cookie.Value).Code
}

// eachRoute visits every route of the router, so that a new one is tested the day it is added.
func eachRoute(t *testing.T, s *webtest.Server, visit func(method, path string)) {
	t.Helper()
	placeholder, count := regexp.MustCompile(`\{[^}]*\}|\*`), 0
	err := chi.Walk(s.Handler.(chi.Routes), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		count++
		visit(method, placeholder.ReplaceAllString(route, "x"))
		return nil
	})
	if err != nil || count < 40 {
		t.Fatalf("walked %d routes: %v", count, err)
	}
}

func TestEveryRouteTurnsAwayAStranger(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, guarded)
	eachRoute(t, s, func(method, path string) {
		if slices.Contains([]string{"/sign-in", "/sign-in/start", "/sign-in/callback", "/sign-out", "/static/x"}, path) {
			return
		}
		answer := ask(s, method, path, nil)
		if strings.HasPrefix(path, "/api/") {
			if answer.Code != http.StatusUnauthorized || !strings.Contains(answer.Body.String(), `"code":"unauthenticated"`) {
				t.Errorf("%s %s: %d %s", method, path, answer.Code, answer.Body)
			}
		} else if answer.Code != http.StatusSeeOther || !strings.HasPrefix(answer.Header().Get("Location"), "/sign-in") {
			t.Errorf("%s %s: %d, not a redirect to sign in", method, path, answer.Code)
		}
		for _, header := range [][]string{{"Authorization", "Bearer wrong"}, {"Authorization", "Bearer "}, {"HX-Request", "true"}} {
			if code := ask(s, method, path, nil, header...).Code; code != http.StatusUnauthorized {
				t.Errorf("%s %s with %v: %d", method, path, header, code)
			}
		}
	})
	if answer := ask(s, http.MethodGet, "http://any.example/healthz", nil); answer.Code != http.StatusOK {
		t.Errorf("/healthz: %d", answer.Code)
	}
}

func TestEveryChangeFromAnotherSiteIsRefused(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	eachRoute(t, s, func(method, path string) {
		if method == http.MethodGet {
			return
		}
		for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://other.example"}} {
			if code := ask(s, method, path, nil, header...).Code; code != http.StatusForbidden {
				t.Errorf("%s %s with %v: %d", method, path, header, code)
			}
		}
	})
}

func TestNoRouteFailsOnThingsThatDoNotExist(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, guarded)
	eachRoute(t, s, func(method, path string) {
		if strings.HasSuffix(path, "/stream") { // a stream may wait for what does not exist yet
			return
		}
		code := ask(s, method, path, nil, "Authorization", "bearer "+webtest.Token).Code
		if code >= http.StatusInternalServerError || code == http.StatusUnauthorized {
			t.Errorf("%s %s: %d", method, path, code)
		}
	})
}

func TestOnlyKnownHostsAreAnswered(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{Configure: func(c *web.Config) {
		c.BaseURL, c.Hosts = &url.URL{Scheme: "https", Host: "drover.example:8443"}, []string{"drover.internal"}
	}})
	for host, known := range map[string]bool{
		"localhost:8080": true, "127.0.0.1": true, "[::1]:8080": true, "drover.example": true, "Drover.Internal.:80": true,
		"other.example": false, "localhost.other.example": false, "127.0.0.1.other.example": false, "drover.example.other.example": false,
	} {
		code := ask(s, http.MethodGet, "http://"+host+"/plans", nil).Code
		if (known && code != http.StatusOK) || (!known && code != http.StatusMisdirectedRequest) {
			t.Errorf("%s: %d", host, code)
		}
	}
	// A proxy may rewrite the host, and an older browser sends only its origin.
	if code := ask(s, http.MethodPost, "/sign-out", nil, "Origin", "https://drover.example:8443").Code; code != http.StatusSeeOther {
		t.Errorf("a form from the base URL: %d", code)
	}
	if !cookieOf(t, signIn(s, webtest.Token, "/")).Secure {
		t.Error("behind HTTPS the cookie is not marked Secure")
	}
}

func TestSessionComesFromTheTokenAndEndsWithIt(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, guarded)
	for _, wrong := range []string{"", "wrong", webtest.Token + "x"} {
		if answer := signIn(s, wrong, "/"); answer.Code != http.StatusUnprocessableEntity || answer.Header().Get("Set-Cookie") != "" {
			t.Errorf("token %q: %d %v", wrong, answer.Code, answer.Header())
		}
	}
	cookie := cookieOf(t, signIn(s, " "+webtest.Token+"\n", "/"))
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure || cookie.MaxAge <= 0 {
		t.Errorf("the cookie is %s", cookie)
	}
	s.Restart()
	if code := statusWith(s, cookie); code != http.StatusOK {
		t.Errorf("after a restart the session gets %d", code)
	}
	if code := statusWith(s, &http.Cookie{Name: cookie.Name, Value: "A" + cookie.Value[1:]}); code != http.StatusSeeOther {
		t.Errorf("an altered cookie gets %d", code)
	}
	if code := statusWith(s, cookieOf(t, ask(s, http.MethodPost, "/sign-out", nil, "Cookie", cookie.Name+"="+cookie.Value))); code != http.StatusSeeOther {
		t.Errorf("the cookie left by signing out gets %d", code)
	}
	s.Restart(func(c *web.Config) { c.Token = "another-token" })
	if code := statusWith(s, cookie); code != http.StatusSeeOther {
		t.Errorf("after the token changed the session gets %d", code)
	}
}

func TestSignInLeadsOnlyToThisServer(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, guarded)
	for next, want := range map[string]string{
		"/jobs?page=2": "/jobs?page=2", "": "/", "https://other.example": "/", "//other.example": "/",
		`/\other.example`: "/", "/\t/other.example": "/", "javascript:alert(1)": "/", `/a/../\other.example`: "/",
	} {
		if got := signIn(s, webtest.Token, next).Header().Get("Location"); got != want {
			t.Errorf("next=%q leads to %q", next, got)
		}
	}
}

func TestAnswersForbidInlineCodeAndOnlyStaticFilesAreCached(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, guarded)
	page := ask(s, http.MethodGet, "/sign-in", nil)
	policy := page.Header().Get("Content-Security-Policy")
	if !strings.Contains(policy, "default-src 'self'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	if caching := page.Header().Get("Cache-Control"); caching != "no-store" {
		t.Errorf("a page is cached as %q", caching)
	}
	assets := regexp.MustCompile(`/static/[^"#]+`).FindAllString(page.Body.String(), -1)
	if len(assets) == 0 {
		t.Fatal("the page names no static file")
	}
	for _, asset := range assets {
		if answer := ask(s, http.MethodGet, asset, nil); answer.Code != http.StatusOK || !strings.Contains(answer.Header().Get("Cache-Control"), "immutable") {
			t.Errorf("%s: %d %v", asset, answer.Code, answer.Header())
		}
	}
}

func TestBodiesPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	huge := "text=" + strings.Repeat("a", 8<<20)
	for _, path := range []string{"/api/v1/check", "/api/v1/rollouts", "/plans/import", "/sign-in"} {
		// A MultiReader hides its length, as a chunked body does.
		for _, body := range []io.Reader{strings.NewReader(huge), io.MultiReader(strings.NewReader(huge))} {
			answer := ask(s, http.MethodPost, path, body, "Content-Type", "application/x-www-form-urlencoded")
			if answer.Code != http.StatusRequestEntityTooLarge || !strings.Contains(answer.Body.String(), "8 MiB") {
				t.Errorf("%s with a %T: %d", path, body, answer.Code)
			}
		}
	}
}

func TestStoppingEndsOpenStreamsCleanly(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	response, err := s.Stranger().Client.Do(s.Request(http.MethodGet, "/jobs/stream", ""))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	if _, err := stream.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	if _, err := io.ReadAll(stream); err != nil {
		t.Errorf("the stream was cut off instead of ended: %v", err)
	}
}
