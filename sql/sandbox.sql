-- A connection that can reach one data file and the region's scratch folder, and cannot be talked out of it.
set TimeZone = $timezone;
set temp_directory = $scratch;
set allowed_paths = $paths;
set enable_external_access = false;
set lock_configuration = true;
