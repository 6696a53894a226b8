#include "mirror.h"

#include <stdlib.h>

#define BACKOFF_LEAST SECOND
#define BACKOFF_MOST MINUTE
#define STALE_TIME HOUR
#define REFRESH_MOST DAY
/* Long enough for the query that asked for a trusted name to read it. */
#define TRUSTED_LEAST SECOND

enum {
    TRUSTED_ENTRY_LIMIT = 10000
};

/* They add up to ENGINE_FETCH_LIMIT. */
static const size_t lane_places[LANE_COUNT] = {
    [LANE_PREFETCH] = 64, [LANE_LEASE] = 32, [LANE_OPENING] = 64, [LANE_TRUSTED] = 64};

void mirror_init(struct mirror *mirror, struct list *woken, mirror_sender *send, void *context)
{
    *mirror = (struct mirror){.woken = woken, .send = send, .context = context};
    keyed_init(&mirror->entries);
    for (size_t i = 0; i < ARRAY_LENGTH(mirror->by_route); i++)
        list_init(&mirror->by_route[i]);
}

void mirror_free(struct mirror *mirror)
{
    for (size_t i = 0; i < ARRAY_LENGTH(mirror->by_route); i++) {
        LIST_EACH (link, &mirror->by_route[i])
            mirror_remove(mirror, CONTAINER_OF(link, struct entry, link));
    }
    for (size_t i = 0; i < LANE_COUNT; i++)
        heap_free(&mirror->queues[i]);
    table_free(&mirror->entries);
}

/* The upstream comes first and the name last, so that an entry can point into its key for both. */
void subject_add_to_key(const struct subject *subject, struct key *key)
{
    const uint8_t kind[] = {(uint8_t)subject->route, (uint8_t)subject->types->count};
    key_add_text(key, subject->upstream);
    key_add(key, kind, sizeof(kind));
    key_add(key, subject->types->types, subject->types->count * sizeof(uint16_t));
    key_add(key, subject->name, name_size(subject->name));
}

struct entry *mirror_find(const struct mirror *mirror, const struct subject *subject)
{
    struct key key;
    key.size = 0;
    subject_add_to_key(subject, &key);
    return table_find(&mirror->entries, key.bytes, key.size);
}

struct entry *mirror_add(struct mirror *mirror, const struct subject *subject, int64_t until)
{
    struct key key = {0};
    subject_add_to_key(subject, &key);
    size_t size = sizeof(struct entry) + subject->types->count * sizeof(struct slot);
    struct entry *entry = keyed_create(&mirror->entries, size, key.bytes, key.size);
    const uint8_t *name = (const uint8_t *)entry->key.data + key.size - name_size(subject->name);
    entry->types = *subject->types;
    entry->subject = (struct subject){subject->route, entry->key.data, &entry->types, name};
    entry->until = until;
    list_init(&entry->waiters);
    list_init(&entry->holds);
    list_append(&mirror->by_route[subject->route], &entry->link);
    mirror->counts[subject->route]++;
    for (size_t i = 0; i < entry->types.count; i++)
        entry->slots[i] =
            (struct slot){.entry = entry, .type = entry->types.types[i], .awaited = true};
    return entry;
}

static struct heap *queue_of(struct mirror *mirror, const struct entry *entry)
{
    if (entry->subject.route == ROUTE_PREFETCHED)
        return &mirror->queues[LANE_PREFETCH];
    return &mirror->queues[entry->subject.route == ROUTE_LEASED ? LANE_LEASE : LANE_TRUSTED];
}

void mirror_remove(struct mirror *mirror, struct entry *entry)
{
    for (size_t i = 0; i < entry->types.count; i++) {
        struct slot *slot = &entry->slots[i];
        heap_remove(queue_of(mirror, entry), &slot->appointment);
        if (slot->flight != NULL)
            slot->flight->slot = NULL;
        free(slot->answer);
    }
    list_move_all(mirror->woken, &entry->waiters);
    list_remove(&entry->link);
    mirror->counts[entry->subject.route]--;
    keyed_destroy(&mirror->entries, entry);
}

void mirror_schedule(struct mirror *mirror, struct entry *entry, int64_t now)
{
    for (size_t i = 0; i < entry->types.count && !entry->unopened; i++) {
        struct slot *slot = &entry->slots[i];
        if (slot->flight == NULL && (slot->answer == NULL || slot->backoff > 0))
            heap_set(queue_of(mirror, entry), &slot->appointment, now);
    }
}

struct entry *mirror_prefetch(struct mirror *mirror, const struct subject *subject, int64_t now)
{
    struct entry *entry = mirror_find(mirror, subject);
    if (entry == NULL) {
        entry = mirror_add(mirror, subject, TIME_NEVER);
        mirror_schedule(mirror, entry, now);
    }
    return entry;
}

void mirror_drop_unwanted(struct mirror *mirror, struct entry *entry)
{
    if (!entry->listed && entry->approvals == 0)
        mirror_remove(mirror, entry);
}

static void launch(struct mirror *mirror, struct slot *slot, enum lane_name lane)
{
    size_t token = 0;
    while (mirror->flights[token].busy)
        token++;
    struct flight *flight = &mirror->flights[token];
    const struct subject *subject = &slot->entry->subject;
    *flight = (struct flight){.busy = true, .lane = lane, .slot = slot};
    text_copy(flight->upstream, sizeof(flight->upstream), subject->upstream);
    slot->flight = flight;
    mirror->busy[lane]++;
    struct question question = {.type = slot->type};
    name_set(&question.name, subject->name);
    mirror->send(mirror->context, subject->upstream, &question, token);
}

void mirror_open(struct mirror *mirror, struct entry *entry)
{
    entry->unopened = false;
    for (size_t i = 0; i < entry->types.count; i++)
        launch(mirror, &entry->slots[i], LANE_OPENING);
}

size_t mirror_opening_room(const struct mirror *mirror)
{
    return lane_places[LANE_OPENING] - mirror->busy[LANE_OPENING];
}

void mirror_visit_opening(const struct mirror *mirror, mirror_visitor *visit, void *context)
{
    for (size_t i = 0; i < ARRAY_LENGTH(mirror->flights); i++) {
        const struct flight *flight = &mirror->flights[i];
        if (flight->busy && flight->lane == LANE_OPENING && flight->slot != NULL)
            visit(context, flight->slot->entry);
    }
}

/* Entries that queries wait for are near the young end, so this stops early. */
static bool evict_trusted(struct mirror *mirror)
{
    LIST_EACH (link, &mirror->by_route[ROUTE_TRUSTED]) {
        struct entry *entry = CONTAINER_OF(link, struct entry, link);
        if (list_is_empty(&entry->waiters)) {
            mirror_remove(mirror, entry);
            return true;
        }
    }
    return false;
}

struct entry *mirror_demand(struct mirror *mirror, const struct subject *subject, int64_t now)
{
    struct entry *entry = mirror_find(mirror, subject);
    if (entry == NULL) {
        if (mirror->counts[ROUTE_TRUSTED] >= TRUSTED_ENTRY_LIMIT && !evict_trusted(mirror))
            return NULL;
        entry = mirror_add(mirror, subject, TIME_NEVER);
    }
    list_remove(&entry->link);
    list_append(&mirror->by_route[ROUTE_TRUSTED], &entry->link);
    for (size_t i = 0; i < entry->types.count; i++) {
        struct slot *slot = &entry->slots[i];
        if (slot->flight != NULL || slot->appointment.place != 0 || now < slot->refresh_at)
            continue;
        slot->awaited = true;
        heap_set(&mirror->queues[LANE_TRUSTED], &slot->appointment, now);
    }
    return entry;
}

static bool is_wanted(const struct entry *entry, int64_t now)
{
    if (entry->subject.route == ROUTE_TRUSTED)
        return !list_is_empty(&entry->waiters);
    return now < entry->until;
}

static int64_t advance_lane(struct mirror *mirror, enum lane_name lane, int64_t now)
{
    struct heap *queue = &mirror->queues[lane];
    while (queue->count > 0 && mirror->busy[lane] < lane_places[lane]) {
        struct appointment *first = heap_first(queue);
        if (first->due > now)
            return first->due;
        heap_remove(queue, first);
        struct slot *slot = CONTAINER_OF(first, struct slot, appointment);
        if (is_wanted(slot->entry, now))
            launch(mirror, slot, lane);
    }
    return TIME_NEVER;
}

int64_t mirror_advance(struct mirror *mirror, int64_t now)
{
    int64_t next = TIME_NEVER;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        int64_t due = advance_lane(mirror, (enum lane_name)lane, now);
        next = SMALLER(next, due);
    }
    return next;
}

static void keep_answer(struct slot *slot, struct answer *answer, int64_t least, int64_t now)
{
    free(slot->answer);
    slot->answer = answer;
    slot->backoff = 0;
    slot->refresh_at = now + LARGER(SMALLER(answer->ttl * SECOND, REFRESH_MOST), least);
    slot->usable_until = slot->refresh_at + STALE_TIME;
}

void mirror_complete(struct mirror *mirror, uint64_t token, struct answer *answer, int64_t now)
{
    struct flight *flight = &mirror->flights[token];
    struct slot *slot = flight->slot;
    flight->busy = false;
    mirror->busy[flight->lane]--;
    if (slot == NULL) {
        free(answer);
        return;
    }
    struct entry *entry = slot->entry;
    bool trusted = entry->subject.route == ROUTE_TRUSTED;
    slot->flight = NULL;
    slot->awaited = false;
    if (answer != NULL) {
        keep_answer(slot, answer, trusted ? TRUSTED_LEAST : mirror->refresh_floor, now);
    } else {
        slot->backoff = SMALLER(LARGER(slot->backoff * 2, BACKOFF_LEAST), BACKOFF_MOST);
        slot->refresh_at = now + (trusted ? TRUSTED_LEAST : slot->backoff);
    }
    if (!trusted)
        heap_set(queue_of(mirror, entry), &slot->appointment, slot->refresh_at);
    list_move_all(mirror->woken, &entry->waiters);
}

bool entry_is_awaited(const struct entry *entry, int64_t now)
{
    for (size_t i = 0; i < entry->types.count; i++) {
        const struct slot *slot = &entry->slots[i];
        if (slot->awaited || (entry->subject.route == ROUTE_TRUSTED && now >= slot->refresh_at))
            return true;
    }
    return false;
}

const struct answer *slot_answer(const struct slot *slot, int64_t now)
{
    return now < slot->usable_until ? slot->answer : NULL;
}
