package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"drover/cmd/server/demo"
	"drover/db"
	"drover/internal/gcp"
	"drover/internal/metrics"
	"drover/internal/promql"
	"drover/web"
)

// shortestToken is the least that a token may be on a server that other machines can reach.
const shortestToken = 16

// leastRateQuota is the least with which the watcher and one job can work.
const leastRateQuota = 300

// projectID also admits the older, domain-scoped form: example.com:name.
var projectID = regexp.MustCompile(`^([a-z0-9.-]+:)?[a-z][a-z0-9-]*$`)

type serveFlags struct {
	// config takes the flags that the server needs as they are given.
	config                web.Config
	listen, db, logFormat *string
	endpoint, baseURL     *address
	hooks                 *hookFlags
	logLevel              slog.Level
	accounts              map[string]string
	rateQuota             int
}

func serveCommand(f *flags) action {
	s := &serveFlags{
		listen:   f.String("listen", defaultListen, "The `address` to listen on"),
		db:       f.String("db", "drover.db", "The SQLite `file`, beside which the demo keeps a folder of its own, or a postgres:// URL"),
		endpoint: f.address("google-endpoint", "Send every Google call to this `URL`, with no credentials"),
		baseURL:  f.address("base-url", "The `URL` at which browsers reach Drover, such as a proxy's"),
		hooks:    newHookFlags(f),
		accounts: map[string]string{},
	}
	accessFlags(f, &s.config)
	f.StringVar(&s.config.Token, "token", "", "The owner's `token` (default one made at the first start). Prefer the variable, which other users cannot see")
	f.namesVar(&s.config.Projects, "project", "The `ID` of a Google Cloud project to manage; repeat for several")
	f.namesVar(&s.config.Hosts, "allow-host", "Another `name` by which Drover is reached; repeat for several")
	f.namedURLs("metrics-source", "source", "A Prometheus that metric gates may name, as `NAME=URL`; repeat for several", s.addMetricsSource)
	f.Var(repeated{"," + spaces, s.addAccount}, "impersonate", "Act as a service account in a project: `PROJECT=EMAIL`; repeat for several")
	f.IntVar(&s.rateQuota, "rate-quota", gcp.DefaultRateQuota, "Spend at most this `number` of tokens a minute of each of Google's rate quotas")
	f.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "The least `level` that is logged: debug, info, warn or error")
	s.logFormat = f.String("log-format", "text", "The log's `format`: text or json")
	return s.serve
}

func (s *serveFlags) addMetricsSource(name, target, path string) error {
	if strings.Contains(path, "/api/v1/query") {
		return errors.New("leave /api/v1/query out of the URL, since Drover adds it")
	}
	s.config.MetricsSources = append(s.config.MetricsSources, promql.Source{Name: name, URL: target})
	return nil
}

func (s *serveFlags) addAccount(value string) error {
	project, email, _ := strings.Cut(value, "=")
	if !strings.HasSuffix(email, ".gserviceaccount.com") || s.accounts[project] != "" {
		return errors.New("it takes PROJECT=EMAIL, with one service account's address for a project")
	}
	s.accounts[project] = email
	return nil
}

func (s *serveFlags) validate() error {
	if s.rateQuota < leastRateQuota {
		return usageError(fmt.Sprintf("--rate-quota must be at least %d", leastRateQuota))
	}
	for project := range s.accounts {
		if !slices.Contains(s.config.Projects, project) {
			return usageError(fmt.Sprintf("--impersonate names %q, which is not a --project", project))
		}
	}
	for _, id := range s.config.Projects {
		if !projectID.MatchString(id) {
			return usageError(fmt.Sprintf("%q is not a project's ID, such as my-project-123; its name or number will not do", id))
		}
	}
	for _, host := range s.config.Hosts {
		if strings.ContainsAny(host, ":/") {
			return usageError(fmt.Sprintf("--allow-host takes a bare name, such as drover.internal, not %q", host))
		}
	}
	switch {
	case *s.logFormat != "text" && *s.logFormat != "json":
		return usageError("--log-format takes text or json")
	case strings.Contains(*s.db, "://") && !db.IsPostgres(*s.db):
		return usageError("--db takes the path of a SQLite file, or a postgres:// URL")
	case db.IsPostgres(*s.db) && len(s.config.Projects) == 0:
		return usageError("the demo does not run on PostgreSQL; give --project")
	case s.endpoint.URL != nil && len(s.accounts) > 0:
		return usageError("--google-endpoint sends no credentials, so there is nobody to --impersonate")
	case s.endpoint.URL != nil && len(s.config.Projects) == 0:
		return usageError("--google-endpoint needs --project")
	case s.baseURL.URL != nil && strings.Trim(s.baseURL.Path, "/") != "":
		return usageError("--base-url cannot have a path: Drover is served from the root of its host")
	}
	return nil
}

func (s *serveFlags) serve(ctx context.Context, t *terminal, _ []string) (err error) {
	hooks, err := s.hooks.resolve()
	if err = cmp.Or(err, s.validate(), validateOpenID(s.config.OpenID)); err != nil {
		return err
	}
	listener, err := listenOn(*s.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	// A name of its own means that a proxy brings others to the loopback address.
	private := listener.Addr().(*net.TCPAddr).IP.IsLoopback() && s.baseURL.URL == nil && len(s.config.Hosts) == 0
	config := s.config
	config.Hooks, config.BaseURL, config.Token = hooks, s.baseURL.URL, strings.TrimSpace(config.Token)
	config.Version, config.Log, config.Metrics = version(), s.logger(t.err), metrics.New(version())
	config.Demo = len(config.Projects) == 0
	config.Open = config.Demo && private && config.OpenID.ClientID == ""
	if config.Token != "" && len(config.Token) < shortestToken && !private {
		return usageError(fmt.Sprintf("other machines can reach this server, so its token needs at least %d characters", shortestToken))
	}
	slog.SetDefault(config.Log)

	closeAll, err := s.connect(ctx, &config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeAll()) }()
	origin := cmp.Or(s.baseURL.String(), urlOf(listener))
	config.Origin = origin
	signIn, err := ownersToken(ctx, &config, origin, t.interactive())
	if err != nil {
		return err
	}
	server, err := web.New(ctx, config)
	if err != nil {
		return err
	}
	if config.Demo {
		fmt.Fprintf(t.out, "Drover's demo is running at %s\nGoogle Cloud is simulated. To start afresh, delete %s.\n%s", origin, s.demoFolder(), signIn)
	} else {
		fmt.Fprintf(t.out, "Drover is running at %s for %s\n%s", origin, strings.Join(config.Projects, ", "), signIn)
	}
	config.Log.Info("serving", "version", config.Version, "address", listener.Addr().String(), "projects", config.Projects)
	defer config.Log.Info("stopped")
	return server.Run(ctx, listener)
}

func (s *serveFlags) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.logLevel}
	if *s.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func (s *serveFlags) demoFolder() string {
	return strings.TrimSuffix(*s.db, filepath.Ext(*s.db)) + "-demo"
}

// connect gives the configuration its store and its cloud.
func (s *serveFlags) connect(ctx context.Context, config *web.Config) (closeAll func() error, err error) {
	if config.Demo {
		world, err := demo.Open(ctx, s.demoFolder(), config.Metrics.Google)
		if err != nil {
			return nil, err
		}
		config.Store, config.Cloud, config.Projects = world.Store, world.Cloud, demo.Projects
		return world.Close, nil
	}
	options := gcp.Options{Endpoint: s.endpoint.String(), Impersonate: s.accounts, RateQuota: s.rateQuota, Observe: config.Metrics.Google}
	if config.Cloud, err = gcp.New(ctx, options); err != nil {
		return nil, err
	}
	if config.Store, err = db.Open(ctx, *s.db); err != nil {
		return nil, err
	}
	return config.Store.Close, nil
}

// ownersToken falls back on the token that the database keeps, and returns what to say about signing in. A log gets
// the token only at the first start.
func ownersToken(ctx context.Context, config *web.Config, origin string, interactive bool) (advice string, err error) {
	if config.Open {
		return "", nil
	}
	if config.Token != "" {
		return "Sign in with the token that you gave it.\n", nil
	}
	var created bool
	if config.Token, created, err = config.Store.Secret(ctx, "owner-token"); err != nil {
		return "", err
	}
	if !created && !interactive {
		return "Sign in with the link printed at the first start, or set DROVER_TOKEN.\n", nil
	}
	return "Sign in: " + origin + "/sign-in#token=" + url.QueryEscape(config.Token) + "\n", nil
}
