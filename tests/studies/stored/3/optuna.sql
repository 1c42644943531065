BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'studyrun');
INSERT INTO "studies" VALUES(2,'mi/baselines');
INSERT INTO "studies" VALUES(3,'mi/search');
INSERT INTO "studies" VALUES(4,'mi/confirmation after 2');
INSERT INTO "studies" VALUES(5,'mi/sweep');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MINIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MINIMIZE',2,0);
INSERT INTO "study_directions" VALUES(3,'MINIMIZE',3,0);
INSERT INTO "study_directions" VALUES(4,'MINIMIZE',4,0);
INSERT INTO "study_directions" VALUES(5,'MINIMIZE',5,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'format_version','3');
INSERT INTO "study_user_attributes" VALUES(2,1,'id','"9d8b107653544c799c26b6a8c4f2b1ed"');
INSERT INTO "study_user_attributes" VALUES(3,1,'meaning','{"objectives": ["error"], "seed": 3, "budget": {"replicates": 2, "confirmation_replicates": 2, "finalists": 1}, "regime": {"mi": {"task": "gaussian-mean", "quantity": "mi", "sigma": 1.0, "search": [{"task": "gaussian-mean", "quantity": "mi", "n": 2, "noise": 0.5, "sigma": 1.0, "samples": 64}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}], "confirm": {"n": [3], "noise": [0.2], "samples": [100]}, "space": {"variant": ["smile"], "batch_size": ["1*M^0.5", "2*M^0.5"], "width": [8], "max_epochs": [5]}}}, "grid": {}}');
INSERT INTO "study_user_attributes" VALUES(4,1,'files','{}');
INSERT INTO "study_user_attributes" VALUES(5,1,'code','{}');
INSERT INTO "study_user_attributes" VALUES(6,1,'study','{"name": "tiny", "title": "A tiny stored study", "description": "", "report": "standard", "source": "title = \"A tiny stored study\"\nseed = 3\n\n[budget]\ntrials = 2\nreplicates = 2\nconfirmation_replicates = 2\nfinalists = 1\nfollow_ups = false\nsweep_replicates = 4\n\n[[regime]]\nname = \"mi\"\ntask = \"gaussian-mean\"\nquantity = \"mi\"\nsearch = [{ n = 3, noise = 0.3, samples = 100 }, { n = 2, noise = 0.5, samples = 64 }]\nconfirm = { n = 3, noise = 0.2, samples = 100 }\nspace = { variant = \"smile\", batch_size = [\"M^0.5\", \"2*M^0.5\"], width = 8, max_epochs = 5 }\n\n[[sweep]]\nknob = \"clip\"\nvalues = [0.1, 2]\n", "most_replicates": null, "overrides": {}, "trials": 2, "path": "tiny.toml"}');
INSERT INTO "study_user_attributes" VALUES(7,1,'sweeps of mi after 2','[{"knob": "clip", "around": "winner", "fixed": {}, "by": {}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "values": [0.1, 2.0], "recipes": [{"method": "neural", "variant": "smile", "clip": 0.1, "batch_size": "1*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, {"method": "neural", "variant": "smile", "clip": 2.0, "batch_size": "1*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}], "own_value": 2.0, "stage": "sweep", "looks": [2, 4]}]');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,2,'batch_size',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["1*M^0.5", "2*M^0.5"]}}');
INSERT INTO "trial_params" VALUES(2,3,'batch_size',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["1*M^0.5", "2*M^0.5"]}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'job','{"group": "mi", "stage": "search", "label": "paper", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "shuffle": "permutation", "critic": "joint", "precision": "mixed", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000, "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 2, "noise": 0.5, "sigma": 1.0, "samples": 64}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(2,1,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6833356854597734, 1.0761412106584411], "epochs": [28.0, 34.0], "fit_seconds": 0.8115675090000423, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 2, "noise": 0.5, "sigma": 1.0, "samples": 64}, "truth": {"value": 0.5493061443340548, "pmi_variance": 0.6666666666666666, "standard_error": 0.0, "context_variance": 0.0}, "rows": 64, "contexts": null, "estimates": [0.9559564252041581, 0.9018672672742407], "epochs": [28.0, 23.0], "fit_seconds": 0.8012115760000142, "traces": [], "intervals": [], "ceiling": 4.1588830833596715}], "failure": null, "traceback": null, "too_costly": false, "seconds": 1.7024312130001817, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(3,2,'job','{"group": "mi", "stage": "search", "label": "proposal 1", "recipe": {"method": "neural", "variant": "smile", "clip": 2.0, "batch_size": "1*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 2, "noise": 0.5, "sigma": 1.0, "samples": 64}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(4,2,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.0010402180188442476, 0.0006379696731961104], "epochs": [5.0, 5.0], "fit_seconds": 0.11352078599998094, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 2, "noise": 0.5, "sigma": 1.0, "samples": 64}, "truth": {"value": 0.5493061443340548, "pmi_variance": 0.6666666666666666, "standard_error": 0.0, "context_variance": 0.0}, "rows": 64, "contexts": null, "estimates": [0.0028323068005335905, -0.004563425995291581], "epochs": [5.0, 5.0], "fit_seconds": 0.08996965200003615, "traces": [], "intervals": [], "ceiling": 4.1588830833596715}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.22325974900013534, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(5,3,'job','{"group": "mi", "stage": "search", "label": "proposal 2", "recipe": {"method": "neural", "variant": "smile", "clip": 2.0, "batch_size": "2*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 2, "noise": 0.5, "sigma": 1.0, "samples": 64}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": [[-0.9986563530587556, -0.999175936212921], [-0.9948438464966247, -1.008307618697446]], "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(6,3,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.00032659354506166943, 0.0003357870132619234], "epochs": [5.0, 5.0], "fit_seconds": 0.06038095200005955, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 2, "noise": 0.5, "sigma": 1.0, "samples": 64}, "truth": {"value": 0.5493061443340548, "pmi_variance": 0.6666666666666666, "standard_error": 0.0, "context_variance": 0.0}, "rows": 64, "contexts": null, "estimates": [0.002487882236290595, -0.009042388052531436], "epochs": [5.0, 5.0], "fit_seconds": 0.03569011600006888, "traces": [], "intervals": [], "ceiling": 4.1588830833596715}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.11989809800002149, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(7,4,'job','{"group": "mi", "stage": "confirmation", "label": "proposal 1", "recipe": {"method": "neural", "variant": "smile", "clip": 2.0, "batch_size": "1*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(8,4,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [-0.0007015444299528009, -0.0014276025980698775], "epochs": [5.0, 5.0], "fit_seconds": 0.08881309699995654, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.10788950999994995, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(9,5,'job','{"group": "mi", "stage": "confirmation", "label": "ksg", "recipe": {"method": "ksg", "neighbours": 5}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(10,5,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6399674020126908, 0.6142932498196572], "epochs": [0.0, 0.0], "fit_seconds": 0.14255938600012996, "traces": [], "intervals": [[0.5666829204092689, 0.7132518836161126], [0.5474754001098185, 0.6811110995294958]], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.1547517470000912, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(11,6,'job','{"group": "mi", "stage": "confirmation", "label": "cca", "recipe": {"method": "cca"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(12,6,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [1.108666432367463, 1.0579156239548169], "epochs": [0.0, 0.0], "fit_seconds": 0.01752622000003612, "traces": [], "intervals": [[0.8929123171058115, 1.3244205476291147], [0.8778858335561067, 1.2379454143535271]], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.021945968000181892, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(13,7,'job','{"group": "mi", "stage": "confirmation", "label": "paper", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "shuffle": "permutation", "critic": "joint", "precision": "mixed", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000, "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(14,7,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [1.0855971317425337, 1.4989807386808782], "epochs": [29.0, 33.0], "fit_seconds": 1.0482634299999063, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 1.0686331059998793, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(15,8,'job','{"group": "mi", "stage": "confirmation", "label": "paper-honest", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(16,8,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6755002950659139, 0.6207154783554167], "epochs": [41.5, 40.5], "fit_seconds": 1.2574430419999771, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 1.2674655609998808, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(17,9,'job','{"group": "mi", "stage": "sweep", "label": "clip = 0.1, winner", "recipe": {"method": "neural", "variant": "smile", "clip": 0.1, "batch_size": "1*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(18,10,'job','{"group": "mi", "stage": "sweep", "label": "clip = 2, winner", "recipe": {"method": "neural", "variant": "smile", "clip": 2.0, "batch_size": "1*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null, "first": 0}');
INSERT INTO "trial_user_attributes" VALUES(19,9,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [-0.09739921399232215, 0.001943071605162867], "epochs": [5.0, 5.0], "fit_seconds": 0.10640610199993716, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.1318133620000026, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(20,10,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.0006897984461359829, 0.0024127099323236045], "epochs": [5.0, 5.0], "fit_seconds": 0.12137821999999687, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.13816014600001836, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(21,11,'job','{"group": "mi", "stage": "sweep", "label": "clip = 0.1, winner", "recipe": {"method": "neural", "variant": "smile", "clip": 0.1, "batch_size": "1*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null, "first": 2}');
INSERT INTO "trial_user_attributes" VALUES(22,12,'job','{"group": "mi", "stage": "sweep", "label": "clip = 2, winner", "recipe": {"method": "neural", "variant": "smile", "clip": 2.0, "batch_size": "1*M^0.5", "shuffle": "derangement", "critic": "joint", "precision": "mixed", "width": 8, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 5, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null, "first": 2}');
INSERT INTO "trial_user_attributes" VALUES(23,11,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [-0.028240614679802344, -0.05977856535458521], "epochs": [5.0, 5.0], "fit_seconds": 0.14143794500000695, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.16208972899994478, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(24,12,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [-0.0035834518712224636, -0.002162725662030858], "epochs": [5.0, 5.0], "fit_seconds": 0.1642222830000719, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.18840353500013407, "place": {"host": "a host", "pid": 0, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "gpu_share": 0, "threads": 1, "torch": "2.16.0+cu132", "stacked": 1}, "launched": 0.0, "recorded": 0.0}');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,-1.6117317265060018,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,0.00051267048594370044,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,0.0055749734479108269,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,0.0019056752093929898,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,-1.6483052834048408,'FINITE');
INSERT INTO "trial_values" VALUES(6,6,0,-6.5596820709100836,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,-2.8311361737973719,'FINITE');
INSERT INTO "trial_values" VALUES(8,8,0,-1.7331529604851084,'FINITE');
INSERT INTO "trial_values" VALUES(9,9,0,0.085514887283356822,'FINITE');
INSERT INTO "trial_values" VALUES(10,10,0,-0.0027793781933429344,'FINITE');
INSERT INTO "trial_values" VALUES(11,11,0,0.077485248091841402,'FINITE');
INSERT INTO "trial_values" VALUES(12,12,0,0.0051390296755062636,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,2,'COMPLETE','2027-01-08 20:31:44.784819','2027-01-08 20:31:46.580206');
INSERT INTO "trials" VALUES(2,0,3,'COMPLETE','2027-01-08 20:31:46.609222','2027-01-08 20:31:46.911982');
INSERT INTO "trials" VALUES(3,1,3,'COMPLETE','2027-01-08 20:31:46.949570','2027-01-08 20:31:47.131282');
INSERT INTO "trials" VALUES(4,0,4,'COMPLETE','2027-01-08 20:31:47.149153','2027-01-08 20:31:47.284495');
INSERT INTO "trials" VALUES(5,1,4,'COMPLETE','2027-01-08 20:31:47.294781','2027-01-08 20:31:47.494482');
INSERT INTO "trials" VALUES(6,2,4,'COMPLETE','2027-01-08 20:31:47.498409','2027-01-08 20:31:47.557473');
INSERT INTO "trials" VALUES(7,3,4,'COMPLETE','2027-01-08 20:31:47.561339','2027-01-08 20:31:48.673747');
INSERT INTO "trials" VALUES(8,4,4,'COMPLETE','2027-01-08 20:31:48.681020','2027-01-08 20:31:49.986230');
INSERT INTO "trials" VALUES(9,0,5,'COMPLETE','2027-01-08 20:31:50.033869','2027-01-08 20:31:50.242046');
INSERT INTO "trials" VALUES(10,1,5,'COMPLETE','2027-01-08 20:31:50.065495','2027-01-08 20:31:50.398369');
INSERT INTO "trials" VALUES(11,2,5,'COMPLETE','2027-01-08 20:31:50.405906','2027-01-08 20:31:50.648508');
INSERT INTO "trials" VALUES(12,3,5,'COMPLETE','2027-01-08 20:31:50.443263','2027-01-08 20:31:50.859035');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
