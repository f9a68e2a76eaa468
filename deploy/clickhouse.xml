<clickhouse>
    <send_crash_reports>
        <enabled>false</enabled>
    </send_crash_reports>

    <!-- These would keep each query's values, such as the id of a user who was erased. -->
    <query_log remove="1"/>
    <query_thread_log remove="1"/>
    <text_log remove="1"/>
    <logger>
        <level>warning</level>
    </logger>
</clickhouse>
