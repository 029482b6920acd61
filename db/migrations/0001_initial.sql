-- +goose Up
-- Times are Unix milliseconds. Documents are JSON.

create table secrets (
    name  text primary key,
    value text not null
);

create table plans (
    id         text primary key,
    project    text not null,
    location   text not null,
    kind       text not null,
    cluster    text not null,
    name       text not null,
    revision   bigint not null,
    applied    bigint not null,
    updated_at bigint not null,
    unique (project, location, kind, cluster, name)
);

create table revisions (
    plan_id    text not null references plans (id) on delete cascade,
    number     bigint not null,
    stated     text not null,
    resolved   text not null,
    actor      text not null,
    created_at bigint not null,
    primary key (plan_id, number)
);

create table drafts (
    id         text primary key,
    plan_id    text not null,
    base       bigint not null,
    body       text not null,
    visited    text not null,
    updated_at bigint not null
);

-- The ledger. A plan that still owns something cannot be deleted.
create table resources (
    link       text primary key,
    plan_id    text not null references plans (id),
    google_id  text not null,
    origin     text not null,
    applied    text not null,
    updated_at bigint not null
);
create index resources_by_plan on resources (plan_id);

create table holds (
    link text primary key,
    body text not null
);

-- Jobs outlive their plans, as the record of what was done.
create table jobs (
    id          text primary key,
    kind        text not null,
    title       text not null,
    project     text not null,
    location    text not null,
    plan_kind   text not null,
    cluster     text not null,
    name        text not null,
    plan_id     text not null,
    revision    bigint not null,
    actor       text not null,
    after_id    text not null,
    state       text not null,
    outcome     text not null,
    command     text not null,
    last_event  bigint not null,
    lease       text not null,
    lease_until bigint not null,
    created_at  bigint not null,
    ended_at    bigint not null
);
create index jobs_by_plan on jobs (plan_id, id);
create index jobs_by_key on jobs (project, location, name, id);
create index jobs_not_ended on jobs (state) where ended_at = 0;

create table steps (
    job_id text not null references jobs (id) on delete cascade,
    number bigint not null,
    body   text not null,
    primary key (job_id, number)
);

create table events (
    job_id  text not null references jobs (id) on delete cascade,
    number  bigint not null,
    time    bigint not null,
    level   text not null,
    message text not null,
    primary key (job_id, number)
);

create table locks (
    link   text primary key,
    job_id text not null references jobs (id) on delete cascade
);
create index locks_by_job on locks (job_id);

-- What the watcher has seen of groups, whoever made them.
create table samples (
    link    text not null,
    time    bigint not null,
    target  bigint not null,
    settled bigint not null,
    primary key (link, time)
);

create table sightings (
    link    text not null,
    time    bigint not null,
    level   text not null,
    message text not null,
    primary key (link, time, message)
);
