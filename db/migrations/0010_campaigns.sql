-- +goose Up
-- A job may wait for its windows, and for the end of a freeze.
alter table jobs add column timing text not null default '{}';
alter table jobs add column waits_until bigint not null default 0;

create table freezes (
    id        text primary key,
    project   text not null,
    starts_at bigint not null,
    ends_at   bigint not null,
    reason    text not null,
    actor     text not null
);

-- A campaign as it was last applied. Its runs are jobs.
create table campaigns (
    name text primary key,
    body text not null
);
