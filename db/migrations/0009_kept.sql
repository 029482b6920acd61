-- +goose Up
-- The disks and addresses that jobs have left behind. They outlive their group, its plan and the job.
create table kept (
    link       text primary key,
    group_link text not null,
    body       text not null
);
create index kept_by_group on kept (group_link);
