<!-- The embedded engine. ClickHouse's own defaults suit a large machine that runs nothing else. -->
<clickhouse>
    <timezone>UTC</timezone>
    <max_server_memory_usage_to_ram_ratio>0.6</max_server_memory_usage_to_ram_ratio>

    <mark_cache_size>33554432</mark_cache_size>
    <index_mark_cache_size>8388608</index_mark_cache_size>
    <primary_index_cache_size>33554432</primary_index_cache_size>
    <uncompressed_cache_size>0</uncompressed_cache_size>
    <query_condition_cache_size>0</query_condition_cache_size>
    <compiled_expression_cache_size>8388608</compiled_expression_cache_size>

    <background_pool_size>2</background_pool_size>
    <background_merges_mutations_concurrency_ratio>16</background_merges_mutations_concurrency_ratio>
    <background_common_pool_size>1</background_common_pool_size>
    <background_move_pool_size>1</background_move_pool_size>
    <background_fetches_pool_size>1</background_fetches_pool_size>
    <background_schedule_pool_size>2</background_schedule_pool_size>
    <max_thread_pool_free_size>16</max_thread_pool_free_size>

    <storage_configuration>
        <disks><default><keep_free_space_bytes>16777216</keep_free_space_bytes></default></disks>
    </storage_configuration>

    <merge_tree>
        <!-- Until then a merged or dropped part still takes its space, and holds what was erased. -->
        <old_parts_lifetime>2</old_parts_lifetime>
        <cleanup_delay_period>2</cleanup_delay_period>
        <cleanup_delay_period_random_add>0</cleanup_delay_period_random_add>
        <max_cleanup_delay_period>5</max_cleanup_delay_period>
        <!-- Fresh parts are merged many at once, so that a burst is rewritten less often. -->
        <merge_selector_small_parts_min_count>16</merge_selector_small_parts_min_count>
        <merge_selector_small_parts_max_age>30</merge_selector_small_parts_max_age>
    </merge_tree>
</clickhouse>
