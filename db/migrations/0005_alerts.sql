-- +goose Up
-- A project may have several webhooks, each with its topics apart by spaces. Those that exist take every topic.
create table webhooks_new (
    id       text primary key,
    project  text not null,
    url      text not null,
    topics   text not null,
    tried_at bigint not null,
    failure  text not null
);
insert into webhooks_new (id, project, url, topics, tried_at, failure)
    select '0-' || project, project, url, 'trouble recovery job-failed job-done approval', tried_at, failure from webhooks;

create table outbox_new (
    id         text not null,
    webhook_id text not null references webhooks_new (id) on delete cascade,
    message    text not null,
    path       text not null,
    tries      bigint not null,
    due_at     bigint not null,
    primary key (webhook_id, id)
);
insert into outbox_new (id, webhook_id, message, path, tries, due_at)
    select id, '0-' || project, message, path, tries, due_at from outbox;

drop table outbox;
drop table webhooks;
alter table webhooks_new rename to webhooks;
alter table outbox_new rename to outbox;

-- One row is one incident of a group. Every server reads and writes the same rows, so each is announced once.
create table alerts (
    id          text primary key,
    link        text not null,
    kind        text not null,
    title       text not null,
    cause       text not null,
    next_action text not null,
    note        text not null,
    opened_at   bigint not null,
    seen_at     bigint not null,
    well_at     bigint not null,
    hold        bigint not null,
    closed_at   bigint not null,
    deleted     boolean not null,
    told_at     bigint not null,
    webhooks    bigint not null,
    ending_owed boolean not null
);
create unique index alerts_open on alerts (link) where closed_at = 0;
create index alerts_by_closing on alerts (closed_at);

create table silences (
    link    text primary key,
    ends_at bigint not null,
    actor   text not null,
    reason  text not null
);

-- A sample is extended for as long as it holds. Serving is -1 where it is not known.
alter table samples add column seen_at bigint not null default 0;
alter table samples add column serving bigint not null default -1;
update samples set seen_at = time + 1200000;
create index samples_by_age on samples (seen_at);

alter table sightings add column actor text not null default '';
alter table sightings add column kind text not null default 'change';
update sightings set kind = 'trouble' where level = 'error' or message = 'The trouble is over.';
update sightings set kind = 'size' where message like 'The target size %' or message like 'The group became stable %';
create index sightings_by_time on sightings (time);

create index audit_by_time on audit (time);
create index audit_by_name on audit (name, time);
create index jobs_by_ending on jobs (ended_at);
