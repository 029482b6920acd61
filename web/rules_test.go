package web_test

import (
	"maps"
	"net/url"
	"strings"

	"drover/web/webtest"
)

// rule says who may use a route. The things that the walk names are all in one project.
type rule int

const (
	public rule = iota
	// signedIn routes answer everyone, each with what they may see.
	signedIn
	viewer
	operator
	admin
	// anyOperator and anyAdmin routes name no project, and answer whoever has the role in one.
	anyOperator
	anyAdmin
	// serverViewer and serverAdmin routes need the role in all projects.
	serverViewer
	serverAdmin
)

// ruled is a route's rule, with what a request to it needs to get as far as the rule. Words in braces are filled in.
type ruled struct {
	rule        rule
	query, body string
}

const (
	group    = "/groups/{project}/{location}/{name}"
	single   = "/vms/{project}/{location}/{name}"
	pool     = "/pools/{project}/{location}/{cluster}/{name}"
	template = "/templates/{project}/{location}/{name}"
)

var (
	document   = webtest.Plan("another", "app-v1")
	editorForm = url.Values{"text": {document}}.Encode()
	importForm = url.Values{"plan": {document}, "link": {""}, "choice0": {"skip"}}.Encode()
)

const (
	described    = `{"name": "described", "selfLink": "projects/{project}/global/instanceTemplates/described", "properties": {"machineType": "e2-small"}}`
	resource     = "resource=projects/{project}/zones/{location}/instanceGroupManagers/another"
	resize       = `{"action": "resize", "size": 3}`
	rollouts     = `[{"planId": "{plan}"}]`
	settlement   = `{"restore": ["{drift}"]}`
	grant        = `{"subject": "new@example.com", "project": "{project}", "role": "viewer"}`
	campaignForm = "name=another&image=projects/debian-cloud/global/images/family/debian-12&stages[0].name=all&stages[0].select.names=*"
	grantForm    = "subject=new@example.com&project={project}&role=viewer"
)

// rules has a line for every route. TestEveryRouteKeepsItsRule fails for a route that has none.
var rules = map[string]ruled{
	"GET /static/*":         {rule: public},
	"GET /sign-in":          {rule: public},
	"POST /sign-in":         {rule: public},
	"GET /sign-in/start":    {rule: public},
	"GET /sign-in/callback": {rule: public},
	"POST /sign-out":        {rule: public},

	"GET /":                             {rule: signedIn},
	"GET /costs":                        {rule: signedIn},
	"GET /costs/stream":                 {rule: signedIn},
	"GET /api/v1/costs":                 {rule: signedIn},
	"GET /api/v1/costs.csv":             {rule: signedIn},
	"GET /images":                       {rule: signedIn},
	"GET /images/stream":                {rule: signedIn},
	"GET /api/v1/images":                {rule: signedIn},
	"GET /groups/stream":                {rule: signedIn},
	"GET " + group:                      {rule: viewer},
	"GET " + group + "/stream":          {rule: viewer},
	"GET " + group + "/vms/{vm}":        {rule: viewer},
	"GET " + group + "/vms/{vm}/stream": {rule: viewer},
	"GET " + group + "/drift":           {rule: viewer},
	"GET " + group + "/templates":       {rule: operator},
	"GET " + group + "/resize":          {rule: operator, query: "size=3"},
	"POST " + group + "/resize":         {rule: operator, query: "size=3"},
	"GET " + group + "/recreate":        {rule: operator, query: "vm={vm}"},
	"POST " + group + "/recreate":       {rule: operator, query: "vm={vm}"},
	"GET " + group + "/delete":          {rule: operator, query: "vm={vm}"},
	"POST " + group + "/delete":         {rule: operator, query: "vm={vm}"},
	"GET " + group + "/restart":         {rule: operator},
	"POST " + group + "/restart":        {rule: operator},
	"GET " + group + "/replace":         {rule: operator},
	"POST " + group + "/replace":        {rule: operator},
	"GET " + group + "/update":          {rule: operator},
	"POST " + group + "/update":         {rule: operator},
	"GET " + group + "/request-vms":     {rule: operator, query: "count=1&runFor=4h"},
	"POST " + group + "/request-vms":    {rule: operator, query: "count=1&runFor=4h"},
	"GET " + group + "/cancel-request":  {rule: operator, query: "request=drover-1"},
	"POST " + group + "/cancel-request": {rule: operator, query: "request=drover-1"},
	"GET " + group + "/adopt":           {rule: operator},
	"POST " + group + "/adopt":          {rule: operator},
	"GET " + group + "/release":         {rule: operator},
	"POST " + group + "/release":        {rule: operator},
	"GET " + group + "/remedy":          {rule: operator, query: "zone=us-central1-b"},
	"POST " + group + "/remedy":         {rule: operator, query: "zone=us-central1-b"},
	"GET " + group + "/settle":          {rule: operator, query: "restore={drift}"},
	"POST " + group + "/settle":         {rule: operator, query: "restore={drift}"},

	"GET /plans":                           {rule: signedIn},
	"GET /plans/import":                    {rule: anyOperator},
	"POST /plans/import":                   {rule: operator, body: editorForm},
	"POST /plans/import/keep":              {rule: anyOperator, body: importForm},
	"GET /plans/{id}/terraform":            {rule: operator},
	"GET /plans/{id}":                      {rule: viewer},
	"GET /plans/{id}/template":             {rule: viewer},
	"GET /plans/{id}/drift":                {rule: viewer},
	"GET /plans/{id}/download":             {rule: viewer},
	"GET /plans/{id}/revisions/{revision}": {rule: viewer},
	"GET /plans/{id}/edit":                 {rule: operator},
	"POST /plans/{id}/edit":                {rule: operator, body: editorForm},
	"GET /plans/{id}/templates":            {rule: operator},
	"GET /plans/{id}/destroy":              {rule: operator},
	"POST /plans/{id}/destroy":             {rule: operator, body: "confirm={name}"},
	"POST /plans/{id}/delete":              {rule: operator},
	"POST /plans/{id}/draft":               {rule: operator},
	"GET /plans/{id}/duplicate":            {rule: operator},
	"POST /plans/{id}/move":                {rule: operator},
	"POST /plans/{id}/duplicate":           {rule: operator},
	"GET /rollouts/new":                    {rule: operator, query: "plan={plan}"},
	"POST /rollouts/new":                   {rule: operator, query: "plan={plan}"},

	"GET /new":                   {rule: anyOperator},
	"POST /new":                  {rule: anyOperator, body: "preset=web"},
	"GET /drafts/{id}":           {rule: operator},
	"POST /drafts/{id}/delete":   {rule: operator},
	"POST /drafts/{id}/restore":  {rule: operator},
	"GET /drafts/{id}/terraform": {rule: operator},
	"GET /drafts/{id}/review":    {rule: operator},
	"POST /drafts/{id}/review":   {rule: operator},
	"GET /drafts/{id}/{step}":    {rule: operator},
	"POST /drafts/{id}/{step}":   {rule: operator},

	"GET /alerts":                         {rule: signedIn},
	"GET /alerts/stream":                  {rule: signedIn},
	"GET /history":                        {rule: signedIn},
	"GET " + group + "/history":           {rule: viewer},
	"GET " + group + "/silence":           {rule: operator},
	"POST " + group + "/silence":          {rule: operator, body: "for=1h"},
	"POST " + group + "/unsilence":        {rule: operator},
	"GET /api/v1/alerts":                  {rule: signedIn},
	"GET /api/v1/silences":                {rule: signedIn},
	"GET /api/v1/history":                 {rule: signedIn},
	"GET /api/v1/search":                  {rule: signedIn, query: "q={vm}"},
	"GET /api/v1" + group + "/history":    {rule: viewer},
	"POST /api/v1" + group + "/silence":   {rule: operator, body: `{"for": "1h"}`},
	"POST /api/v1" + group + "/unsilence": {rule: operator},
	"GET /api/v1" + single + "/serial":    {rule: operator},

	"GET /metrics":              {rule: serverViewer},
	"GET /connection":           {rule: anyOperator},
	"GET /connection/role.yaml": {rule: signedIn},

	"GET /jobs":                 {rule: signedIn},
	"GET /jobs/stream":          {rule: signedIn},
	"GET /jobs/{id}":            {rule: viewer},
	"GET /jobs/{id}/stream":     {rule: viewer},
	"POST /jobs/{id}/retry":     {rule: operator},
	"POST /jobs/{id}/{command}": {rule: operator},

	"GET /jobs/{id}/take-back":        {rule: operator},
	"GET /jobs/{id}/go-ahead":         {rule: admin},
	"POST /jobs/{id}/go-ahead":        {rule: admin, body: "reason=urgent"},
	"POST /api/v1/jobs/{id}/go-ahead": {rule: admin, body: `{"reason": "urgent"}`},

	"GET /campaigns":                         {rule: signedIn},
	"GET /campaigns/new":                     {rule: anyOperator, query: "image=projects/{project}/global/images/family/walk"},
	"GET /campaigns/preview":                 {rule: anyOperator, query: campaignForm},
	"POST /campaigns/preview":                {rule: anyOperator, query: campaignForm},
	"POST /campaigns/{name}/unfollow":        {rule: operator},
	"GET /campaigns/{name}/delete":           {rule: operator},
	"POST /campaigns/{name}/delete":          {rule: operator},
	"GET /api/v1/campaigns":                  {rule: signedIn},
	"POST /api/v1/campaigns/{name}/unfollow": {rule: operator},
	"POST /api/v1/campaigns/{name}/delete":   {rule: operator},

	"GET /admin/freezes":             {rule: anyAdmin},
	"POST /admin/freezes":            {rule: admin, body: "project={project}&from=2999-01-01&until=2999-01-02&reason=sale"},
	"GET /admin/freezes/{id}/lift":   {rule: anyAdmin},
	"POST /admin/freezes/{id}/lift":  {rule: admin},
	"GET /api/v1/freezes":            {rule: signedIn},
	"POST /api/v1/freezes":           {rule: admin, body: `{"project": "{project}", "from": "2999-01-01", "until": "2999-01-02", "reason": "sale"}`},
	"POST /api/v1/freezes/{id}/lift": {rule: admin},

	"GET /approvals":               {rule: signedIn},
	"GET /approvals/{id}":          {rule: viewer},
	"GET /approvals/{id}/stream":   {rule: viewer},
	"POST /approvals/{id}/approve": {rule: operator},
	"POST /approvals/{id}/reject":  {rule: operator},
	"POST /approvals/{id}/bypass":  {rule: admin, body: "why=urgent"},

	"GET /admin/people":              {rule: anyAdmin},
	"POST /admin/people":             {rule: admin, body: grantForm},
	"GET /admin/people/remove":       {rule: admin, query: "subject=viewer@example.com&project={project}"},
	"POST /admin/people/remove":      {rule: admin, body: grantForm},
	"GET /admin/tokens":              {rule: anyAdmin},
	"POST /admin/tokens":             {rule: admin, body: "name=new&project={project}&role=viewer"},
	"GET /admin/tokens/{id}/revoke":  {rule: anyAdmin},
	"POST /admin/tokens/{id}/revoke": {rule: admin},
	"GET /admin/policies":            {rule: anyAdmin},
	"POST /admin/policies/{project}": {rule: admin, body: "approval=true"},
	"GET /admin/webhooks":            {rule: serverAdmin},
	"POST /admin/webhooks":           {rule: serverAdmin, body: "project={project}&url={webhook}"},
	"GET /admin/webhooks/remove":     {rule: serverAdmin},
	"POST /admin/webhooks/remove":    {rule: serverAdmin, body: "project={project}"},
	"GET /admin/audit":               {rule: anyAdmin},

	"GET /api/v1/server":                          {rule: signedIn},
	"GET /api/v1/openapi.json":                    {rule: signedIn},
	"GET /api/v1/me":                              {rule: signedIn},
	"POST /api/v1/check":                          {rule: viewer, body: document},
	"POST /api/v1/preview":                        {rule: operator, body: document},
	"POST /api/v1/apply":                          {rule: operator, body: document},
	"POST /api/v1/export":                         {rule: operator, body: document},
	"POST /api/v1/import":                         {rule: anyOperator, body: described},
	"POST /api/v1/import/compare":                 {rule: operator, query: resource, body: document},
	"POST /api/v1/import/adopt":                   {rule: operator, query: resource, body: document},
	"GET /api/v1/plans":                           {rule: signedIn},
	"POST /api/v1/plans":                          {rule: operator, body: document},
	"GET /api/v1/plans/{id}":                      {rule: viewer},
	"GET /api/v1/plans/{id}/drift":                {rule: viewer},
	"GET /api/v1/plans/{id}/revisions":            {rule: viewer},
	"GET /api/v1/plans/{id}/revisions/{revision}": {rule: viewer},
	"GET /api/v1/plans/{id}/terraform":            {rule: operator},
	"GET /api/v1/plans/{id}/destroy":              {rule: operator},
	"POST /api/v1/plans/{id}/destroy":             {rule: operator},
	"POST /api/v1/plans/{id}/release":             {rule: operator},
	"POST /api/v1/rollouts/preview":               {rule: operator, body: rollouts},
	"POST /api/v1/rollouts":                       {rule: operator, body: rollouts},

	"GET /api/v1/jobs":                 {rule: signedIn},
	"GET /api/v1/jobs/{id}":            {rule: viewer},
	"GET /api/v1/jobs/{id}/events":     {rule: viewer},
	"POST /api/v1/jobs/{id}/retry":     {rule: operator},
	"POST /api/v1/jobs/{id}/{command}": {rule: operator},

	"GET /api/v1/groups":                        {rule: signedIn},
	"GET /api/v1" + group:                       {rule: viewer},
	"GET /api/v1" + group + "/drift":            {rule: viewer},
	"POST /api/v1" + group + "/drift/preview":   {rule: operator, body: settlement},
	"POST /api/v1" + group + "/drift":           {rule: operator, body: settlement},
	"POST /api/v1" + group + "/remedy/preview":  {rule: operator, body: `{"zones": ["us-central1-b"]}`},
	"POST /api/v1" + group + "/remedy":          {rule: operator, body: `{"zones": ["us-central1-b"]}`},
	"POST /api/v1" + group + "/actions/preview": {rule: operator, body: resize},
	"POST /api/v1" + group + "/actions":         {rule: operator, body: resize},
	"POST /api/v1" + group + "/adopt/preview":   {rule: operator, body: "{}"},
	"POST /api/v1" + group + "/adopt":           {rule: operator, body: "{}"},

	"GET /api/v1/approvals":               {rule: signedIn},
	"GET /api/v1/approvals/{id}":          {rule: viewer},
	"GET /api/v1/approvals/{id}/preview":  {rule: operator},
	"POST /api/v1/approvals/{id}/approve": {rule: operator},
	"POST /api/v1/approvals/{id}/reject":  {rule: operator, body: "{}"},
	"POST /api/v1/approvals/{id}/bypass":  {rule: admin, body: `{"reason": "urgent"}`},

	"GET /api/v1/grants":              {rule: anyAdmin},
	"POST /api/v1/grants":             {rule: admin, body: grant},
	"POST /api/v1/grants/remove":      {rule: admin, body: grant},
	"GET /api/v1/tokens":              {rule: anyAdmin},
	"POST /api/v1/tokens":             {rule: admin, body: `{"name": "newer", "project": "{project}", "role": "viewer"}`},
	"POST /api/v1/tokens/{id}/revoke": {rule: admin},
	"GET /api/v1/policies/{project}":  {rule: viewer},
	"POST /api/v1/policies/{project}": {rule: admin, body: `{"approval": true}`},
	"GET /api/v1/webhooks":            {rule: serverAdmin},
	"POST /api/v1/webhooks":           {rule: serverAdmin, body: `{"project": "{project}", "url": "{webhook}"}`},
	"POST /api/v1/webhooks/remove":    {rule: serverAdmin, body: `{"project": "{project}"}`},
	"GET /api/v1/audit":               {rule: anyAdmin},
}

// Single VMs, node pools and templates have the same routes, but for their actions.
func init() {
	for one, actions := range map[string][]string{single: {"start", "stop"}, pool: {"cancel-upgrade", "rollback-upgrade"}, template: nil} {
		all, _, _ := strings.Cut(one, "/{")
		maps.Copy(rules, map[string]ruled{
			"GET " + all:                            {rule: signedIn},
			"GET " + all + "/stream":                {rule: signedIn},
			"GET " + one:                            {rule: viewer},
			"GET " + one + "/stream":                {rule: viewer},
			"GET " + one + "/drift":                 {rule: viewer},
			"GET /api/v1" + all:                     {rule: signedIn},
			"GET /api/v1" + one:                     {rule: viewer},
			"GET /api/v1" + one + "/drift":          {rule: viewer},
			"POST /api/v1" + one + "/drift/preview": {rule: operator, body: settlement},
			"POST /api/v1" + one + "/drift":         {rule: operator, body: settlement},
			"POST /api/v1" + one + "/adopt/preview": {rule: operator, body: "{}"},
			"POST /api/v1" + one + "/adopt":         {rule: operator, body: "{}"},
		})
		for _, page := range append([]string{"adopt", "release", "settle"}, actions...) {
			rules["GET "+one+"/"+page] = ruled{rule: operator, query: "restore={drift}"}
			rules["POST "+one+"/"+page] = ruled{rule: operator, query: "restore={drift}"}
		}
		for _, action := range actions {
			rules["POST /api/v1"+one+"/actions/preview"] = ruled{rule: operator, body: `{"action": "` + action + `"}`}
			rules["POST /api/v1"+one+"/actions"] = ruled{rule: operator, body: `{"action": "` + action + `"}`}
		}
	}
}

// The members of a stateful group, and what they leave behind.
func init() {
	const item = "projects/{project}/zones/{location}/disks/left"
	maps.Copy(rules, map[string]ruled{
		"GET /kept":                                 {rule: signedIn},
		"GET /api/v1/kept":                          {rule: signedIn},
		"GET /api/v1" + group + "/members":          {rule: viewer},
		"POST /api/v1" + group + "/discard/preview": {rule: operator, body: `{"items": ["` + item + `"]}`},
		"POST /api/v1" + group + "/discard":         {rule: operator, body: `{"items": ["` + item + `"]}`},
	})
	for _, page := range []string{"snapshot", "restore", "revert", "recreate-empty", "abandon", "give", "discard"} {
		rules["GET "+group+"/"+page] = ruled{rule: operator, query: "vm={vm}&item=" + item}
		rules["POST "+group+"/"+page] = ruled{rule: operator, query: "vm={vm}&item=" + item}
	}
}
