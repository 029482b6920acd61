-- +goose Up
-- A project of '*' means all of them.

-- The revision that was in place before the applied one, to which anyone may roll back without approval.
alter table plans add column previous bigint not null default 0;

create table grants (
    subject text not null,
    project text not null,
    role    text not null,
    primary key (subject, project)
);

-- Sessions and tokens are kept as hashes, so a copy of the database signs nobody in.
create table sessions (
    hash       text primary key,
    person     text not null,
    domain     text not null,
    expires_at bigint not null
);

create table tokens (
    id         text primary key,
    hash       text not null unique,
    name       text not null unique,
    project    text not null,
    role       text not null,
    person     text not null,
    domain     text not null,
    created_at bigint not null,
    expires_at bigint not null,
    used_at    bigint not null
);

create table policies (
    project text primary key,
    body    text not null
);

create table approvals (
    id         text primary key,
    state      text not null,
    body       text not null,
    request    text not null
);
create index approvals_by_state on approvals (state, id);

create table approval_projects (
    approval_id text not null references approvals (id) on delete cascade,
    project     text not null,
    primary key (approval_id, project)
);

-- Rows are only ever added.
create table audit (
    id        text primary key,
    time      bigint not null,
    actor     text not null,
    action    text not null,
    outcome   text not null,
    project   text not null,
    location  text not null,
    plan_kind text not null,
    cluster   text not null,
    name      text not null,
    revision  bigint not null,
    job_id    text not null,
    detail    text not null
);
create index audit_by_project on audit (project, id);

create table webhooks (
    project  text primary key,
    url      text not null,
    tried_at bigint not null,
    failure  text not null
);

create table outbox (
    id      text not null,
    project text not null references webhooks (project) on delete cascade,
    message text not null,
    path    text not null,
    tries   bigint not null,
    due_at  bigint not null,
    primary key (id, project)
);
