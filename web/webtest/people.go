package webtest

import (
	"bufio"
	"net/http"
	"net/http/cookiejar"
	"strings"

	"drover/internal/access"
	"drover/provision/team"
)

// Grant gives an address or a domain a role, as the owner.
func (s *Server) Grant(subject, project string, role access.Role) {
	s.t.Helper()
	_, err := s.Team.Grant(s.t.Context(), access.Owner, access.Grant{Subject: subject, Project: project, Role: role})
	s.must(err)
}

// SetPolicy sets a project's policy, as the owner.
func (s *Server) SetPolicy(project string, policy access.Policy) {
	s.t.Helper()
	_, err := s.Team.SetPolicy(s.t.Context(), access.Owner, project, policy)
	s.must(err)
}

// Visitor is a client with cookies or a token of its own, which follows no redirect.
type Visitor struct {
	Client *http.Client
	// Header is added to every request.
	Header http.Header
	server *Server
}

// Stranger returns a visitor who has not signed in.
func (s *Server) Stranger() *Visitor {
	jar, err := cookiejar.New(nil)
	s.must(err)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Visitor{Client: &http.Client{Transport: s.transport, Jar: jar, CheckRedirect: stay}, Header: http.Header{}, server: s}
}

// Bearer returns a visitor who sends a token.
func (s *Server) Bearer(token string) *Visitor {
	v := s.Stranger()
	v.Header.Set("Authorization", "Bearer "+token)
	return v
}

// NewToken has the owner make a named token, and returns its secret.
func (s *Server) NewToken(name, project string, role access.Role) string {
	s.t.Helper()
	_, secret, err := s.Team.NewToken(s.t.Context(), access.Owner, team.TokenRequest{Name: name, Project: project, Role: role})
	s.must(err)
	return secret
}

// Open sends a request to a path of the server or to a whole URL, and returns the answer unread.
func (v *Visitor) Open(method, target, body string) *http.Response {
	s := v.server
	s.t.Helper()
	if strings.HasPrefix(target, "/") {
		target = s.URL + target
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, target, strings.NewReader(body))
	s.must(err)
	request.Header = v.Header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.Client.Do(request)
	s.must(err)
	return response
}

// Send is Open with the answer read. Of a stream it reads the first event. Path is where a redirect leads.
func (v *Visitor) Send(method, target, body string) Response {
	v.server.t.Helper()
	response := v.Open(method, target, body)
	defer response.Body.Close()
	var read strings.Builder
	stream := response.Header.Get("Content-Type") == "text/event-stream"
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadString('\n')
		if read.WriteString(line); err != nil || stream && line == "\n" {
			break
		}
	}
	return Response{Status: response.StatusCode, Header: response.Header, Body: read.String(), Path: response.Header.Get("Location")}
}

// Get is Send for a GET.
func (v *Visitor) Get(target string) Response {
	v.server.t.Helper()
	return v.Send(http.MethodGet, target, "")
}

// Post is Send for a POST.
func (v *Visitor) Post(target, body string) Response {
	v.server.t.Helper()
	return v.Send(http.MethodPost, target, body)
}
